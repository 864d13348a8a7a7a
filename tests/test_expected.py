"""Whole runs and single tests against results computed elsewhere."""

import functools
import itertools
import json
import os

import cupy
import numpy as np
import pandas as pd
import pytest
from helpers import ALGORITHMS, SHARED, arcs, learn, skeleton
from scipy import stats
from search_checks import single_tests

import gpubn
from gpubn.backends.cuda import g2 as cuda_g2
from gpubn.backends.cuda.plan import Method
from gpubn.backends.devices import choose_place, open_test
from gpubn.options import GAUSSIAN_TESTS, SCORE_BASED
from gpubn.parallel.ranks import Ranks
from gpubn.tables.continuous import scale
from gpubn.tables.copies import find_copies
from gpubn.tables.levels import encode
from gpubn.tables.load import load_table
from gpubn.tables.selection import select_variables

pytestmark = [pytest.mark.usefixtures("shared"), pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")]
DISCRETE = ["asia", "alarm", "insurance", "hailfinder", "learning.test", "coronary", "lizards", "child"]


@functools.cache
def expected(name):
    return json.loads((SHARED / "expected" / f"{name}.json").read_text())


@functools.cache
def frame(name):
    return pd.read_csv(SHARED / "data" / "tables" / f"{name}.csv.gz", dtype="category", keep_default_na=False)


def spare_the_stand_in(monkeypatch, n_rows):
    """It takes minutes to play the tensor cores on long tables, so those are counted row by row unless asked."""
    if hasattr(cupy, "machine") and n_rows > 2000 and not os.environ.get("GPUBN_TEST_SLOWLY"):
        monkeypatch.setattr(cuda_g2, "plan", functools.partial(_pinned_plan, cuda_g2.plan))


def _pinned_plan(plan, layout, search, n_candidates, span, pinned=None):
    return plan(layout, search, n_candidates, span, Method.TABLES)


@pytest.mark.parametrize("case", range(72))
def test_learners(case, device, monkeypatch):
    assert len(expected("learners")) == 72
    case = expected("learners")[case]
    spare_the_stand_in(monkeypatch, case["rows"])
    data = frame(case["table"]).iloc[: case["rows"], slice(*case["columns"])]
    network = learn(data, algorithm=case["algorithm"], alpha=case["alpha"], keep_copies=True, device=device)
    assert arcs(network) == set(map(tuple, case["arcs"]))


@pytest.mark.parametrize("name", DISCRETE)
def test_skeletons_equal_bnlearn(name):
    network = learn(SHARED / "data" / "tables" / f"{name}.csv.gz", keep_copies=True)
    assert skeleton(network.edge_list) == skeleton(expected("bnlearn")[name]["pc.stable"]["skeleton"])


def test_skeletons_equal_ramble():
    cases = [case for case in expected("ramble").values() if "pc.stable" in case["algorithms"]]
    assert len(cases) == 7
    for case in cases:
        data = frame(f"{case['matrix']}.discrete").iloc[:, : case["genes"]]
        found = learn(data, keep_copies=True).edge_list
        assert skeleton(found) == skeleton(case["algorithms"]["pc.stable"]["skeleton"])


@pytest.mark.parametrize("algorithm", ALGORITHMS[1:])
@pytest.mark.parametrize("name", ["dream5_saureus_0_200", "bsubtilis_0_200"])
def test_local_skeletons_equal_ramble_once_names_sort_in_column_order(name, algorithm):
    case = expected("ramble")[name]
    data = frame(f"{case['matrix']}.discrete").iloc[:, : case["genes"]]
    renamed = data.set_axis([f"{i:04} {gene}" for i, gene in enumerate(data)], axis=1)
    found = [(a[5:], b[5:]) for a, b, *_ in learn(renamed, algorithm=algorithm, keep_copies=True).edge_list]
    assert skeleton(found) == skeleton(case["algorithms"][algorithm.replace("-", ".")]["skeleton"])


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("mi", "g2"), ("mi-adf", "g2-adf"), ("x2", "x2"), ("x2-adf", "x2-adf"), ("cor", "cor"), ("zf", "fisher-z")],
)
def test_single_tests_equal_bnlearn(device, theirs, ours):
    cases = [case for case in expected("ci_tests") if case["test"] == theirs]
    assert len(cases) == 30
    for name in {case["dataset"] for case in cases}:
        gaussian, table = ours in GAUSSIAN_TESTS, load_table(SHARED / "data" / "tables" / f"{name}.csv.gz")
        coded = scale(table, ours, 1) if gaussian else encode(table, None, 3, 1)
        with open_test(choose_place(device, 1, Ranks()), ours, *coded[:2], 0.05) as backend:
            for case in (case for case in cases if case["dataset"] == name):
                found = backend.lowest(
                    *single_tests([[*map(table.names.index, [case["x"], case["y"], *case["given"]])]])
                )
                (statistic,), (df,) = found
                statistic = statistic**0.5 if gaussian else 2 * statistic
                statistic = np.arctanh(statistic) * df**0.5 if ours == "fisher-z" else statistic
                assert df == case["df"]
                assert statistic == pytest.approx(abs(case["statistic"]), abs=1e-5)
                assert np.exp(backend.log_p(found)[0]) == pytest.approx(case["p"], rel=1e-5, abs=1e-300)


@pytest.mark.parametrize("factor", [1, 1e5, 1e-5])
@pytest.mark.parametrize("name", ["gaussian.test", "marks"])
def test_gaussian_skeletons_equal_bnlearn_in_any_units(name, factor, device):
    network = learn(frame(name).astype(float) * factor, device=device)
    assert network.summary["settings"]["test"] == "cor"
    assert skeleton(network.edge_list) == skeleton(expected("bnlearn")[name]["pc.stable"]["skeleton"])


def test_nci60(device):
    data = SHARED / "data/expression/nci60.tsv.gz"
    assert len(learn(data, variables="rows", test="fisher-z", device=device).edge_list) == 592


@pytest.mark.parametrize(
    ("raw", "options", "clean"),
    [
        ("10x_pbmc68k_reduced.h5ad", {"layer": "raw"}, "pbmc68k_reduced"),
        ("bsubtilis_expression.tsv.gz", {"variables": "rows"}, "bsubtilis"),
        ("NCI-60.csv", {"header": "no"}, "nci60"),
    ],
)
def test_published_files_give_the_clean_graph_up_to_rounding(raw, options, clean):
    """The clean files have 5 significant digits. That moves a few edges, so exact equality needs the same rounding."""
    wanted = learn(SHARED / f"data/expression/{clean}.tsv.gz", variables="rows", top_variable=1200)
    table = select_variables(load_table(SHARED / "data/raw" / raw, **options), 1200)[0]
    names = {name: f"G{name[1:]}" if clean == "nci60" else name for name in table.names}
    rounded = pd.DataFrame(np.char.mod("%.5g", table.values.T).astype(float), columns=list(names.values()))
    assert learn(rounded) == wanted
    found = skeleton(
        (names[a], names[b]) for a, b, *_ in learn(SHARED / "data/raw" / raw, top_variable=1200, **options).edge_list
    )
    assert len(found ^ skeleton(wanted.edge_list)) <= 0.005 * len(found)


@pytest.mark.parametrize("algorithm", ["pc-stable", "iamb", "mmpc"])
@pytest.mark.parametrize("name", ["mcc", "yeast_gasch"])
def test_copies_and_gaps_in_real_genes_give_one_graph_on_both_devices(name, algorithm, monkeypatch):
    data = pd.read_csv(SHARED / f"data/expression/{name}.tsv.gz", sep="\t", index_col=0)
    if hasattr(cupy, "machine"):
        monkeypatch.setattr(cupy.machine, "free", 2**30)  # room for the products of all yeast genes
        if not os.environ.get("GPUBN_TEST_SLOWLY"):
            data = data[data.duplicated(keep=False) | (np.arange(len(data)) < 200)]
    on_cpu, on_gpu = (learn(data.T, algorithm=algorithm, device=device) for device in ("cpu", "cuda"))
    assert on_cpu == on_gpu and len(on_cpu.edge_list) > 50
    assert len(on_cpu.summary["data"]["copies"]) == (5 if name == "mcc" else 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_real_regulators_are_the_only_parents(algorithm):
    listed = SHARED / "data/expression/bsubtilis.regulators.txt"
    data = SHARED / "data/expression/bsubtilis.tsv.gz"
    network = learn(data, variables="rows", regulators=listed, top_variable=600, algorithm=algorithm)
    assert {source for source, _ in arcs(network)} <= set(listed.read_text().split())
    assert network.edge_list or algorithm == "gs"


def test_terciles_of_real_genes():
    path = SHARED / "data" / "expression" / "dream5_saureus.tsv.gz"
    values = pd.read_csv(path, sep="\t", index_col=0).to_numpy()
    low, high = np.quantile(values, [1 / 3, 2 / 3], axis=1, keepdims=True)
    assert (encode(load_table(path, "rows"), "quantile", 3, 2).codes == (values > low) + 1 * (values > high)).all()
    assert len(learn(path, variables="rows", discretize="quantile", keep_copies=True).edge_list) == 57


def test_log_fold_change_of_real_genes():
    table = load_table(SHARED / "data" / "expression" / "bsubtilis.tsv.gz", "rows")
    stored = frame("bsubtilis.discrete")[table.names].astype(int).to_numpy().T
    assert (encode(table, "log-fold-change", 3, 2).codes == stored).all()
    with pytest.raises(gpubn.InputError, match=r"9\d% of the values into one level.*log-fold-change"):
        encode(table, "fold-change", 3, 2)


def test_the_copies_among_real_genes_are_found():
    table = load_table(SHARED / "data" / "expression" / "mcc.tsv.gz", "rows")
    groups = find_copies(encode(table, "quantile", 20, 1).codes, np.arange(len(table.names)))
    assert sum(len(group) - 1 for group in groups) == 5


def test_a_published_file_with_bare_carriage_returns():
    raw, clean = (
        load_table(SHARED / "data" / name, "rows")
        for name in ("raw/bsubtilis_expression.tsv.gz", "expression/bsubtilis.tsv.gz")
    )
    assert sorted(raw.names) == sorted(clean.names)
    assert raw.values[np.argsort(raw.names)] == pytest.approx(clean.values[np.argsort(clean.names)], rel=1e-4)


def test_a_published_file_without_a_header():
    path = SHARED / "data" / "raw" / "NCI-60.csv"
    with pytest.raises(gpubn.InputError, match="--header no"):
        load_table(path)
    assert load_table(path, header="no").values.shape == (1190, 47)


@pytest.mark.parametrize(
    ("name", "n_nodes", "n_arcs"),
    [
        ("asia", 8, 8),
        ("child", 20, 25),
        ("alarm", 37, 46),
        ("hepar2", 70, 123),
        ("link", 724, 1125),
        ("munin", 1041, 1397),
    ],
)
def test_published_networks_are_simulated_and_read_back(name, n_nodes, n_arcs, tmp_path):
    simulation = gpubn.simulate(SHARED / "data" / "networks" / f"{name}.bif.gz", observations=300)
    assert (len(simulation.truth.nodes), len(simulation.truth.edge_list)) == (n_nodes, n_arcs)
    simulation.save(tmp_path / "data.csv")
    from_file = encode(load_table(tmp_path / "data.csv"), None, 3, 1)
    assert from_file.levels.tolist() == simulation.data.nunique().tolist()


def test_the_distance_to_the_true_alarm_network():
    network = learn(frame("alarm"), algorithm="si-hiton-pc", keep_copies=True)
    assert gpubn.compare(network, SHARED / "data" / "truth" / "alarm.csv").shd == 15


@pytest.mark.parametrize("name", [*DISCRETE, "gaussian.test", "marks"])
def test_searches_reach_bnlearns_scores(name):
    path = SHARED / "data" / "tables" / f"{name}.csv.gz"
    for algorithm in SCORE_BASED:
        theirs, ours = expected("bnlearn")[name][algorithm], learn(path, algorithm=algorithm)
        graph = gpubn.Network(ours.nodes, tuple(gpubn.Edge(*arc, True) for arc in theirs["arcs"]))
        assert gpubn.score(graph, path) == pytest.approx(theirs["score"], rel=1e-9)
        assert ours.summary["score"] == pytest.approx(ours.score(path), rel=1e-12)
        assert ours.summary["score"] >= 1.01 * theirs["score"]


def test_strengths_rank_alarms_true_edges_first():
    data, truth = frame("alarm")[:2000], gpubn.load(SHARED / "data" / "truth" / "alarm.csv")
    strength = {frozenset(pair[:2]): pair.strength for pair in learn(data, algorithm="hc", resamples=100).confidence}
    pairs = skeleton(itertools.combinations(data.columns, 2))
    true, false = (
        [strength.get(pair, 0) for pair in part]
        for part in (skeleton(truth.edge_list), pairs - skeleton(truth.edge_list))
    )
    assert len(true) == 46
    assert stats.mannwhitneyu(true, false).statistic / len(true) / len(false) >= 0.95
