"""Segal's module networks: each step against its definition, and whole runs."""

import gzip
import runpy
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import GPUBN, ROOT, adjusted_rand, every_saved_state, mpiexec, run
from hypothesis import given
from hypothesis import strategies as st
from test_module_kernels import backend_for, block_formula, gappy

import gpubn
from gpubn.backends.module_types import Leaves
from gpubn.reach import Reach

planted_modules = runpy.run_path(str(ROOT / "benchmarks" / "standins.py"))["planted_modules"]


def segal(data, **options):
    return gpubn.learn_modules(data, **{"method": "segal", "device": "cpu", "quiet": True} | options)


def planted(n=90, n_modules=7, m=40, n_regulators=20, seed=0, missing=0.0):
    values, module, regulators = planted_modules(n, n_modules, m, n_regulators, seed)
    frame = pd.DataFrame(values.T, columns=[f"g{gene:04}" for gene in range(n)]).round(3)
    options = {"n_modules": n_modules, "regulators": list(frame.columns[regulators])}
    return frame.mask(np.random.default_rng(0).random(frame.shape) < missing), options, module


def everything(network):
    return network.modules.to_csv(), network.regulators.to_csv(), network.summary["score_by_round"]


@pytest.mark.parametrize("seed", range(3))
def test_planted_modules_are_recovered(seed):
    frame, options, truth = planted(1110, 37, 200, 100, seed)
    network = segal(frame, **options)
    found = network.modules.set_index("gene").module[frame.columns]
    assert found.nunique() == 37 and adjusted_rand(truth, found) >= 0.9
    assert (np.diff(network.summary["score_by_round"]) >= 0).all()
    graph = nx.DiGraph(network.module_graph[["source", "target"]].itertuples(index=False))
    assert len(graph.edges) > 100 and nx.is_directed_acyclic_graph(graph)


@pytest.mark.parametrize(("m", "min_leaf"), [(4, 2), (33, 1), (70, 5)])
def test_best_splits(device, m, min_leaf):
    values, rng = gappy(m, (9, m)).round(1), np.random.default_rng(m)
    backend, modules = backend_for(device, values), np.array([1, 0, 1])
    members = gpubn.arrays.Lists.from_pairs(2, np.arange(9) % 2, np.arange(9))
    holds = rng.random((3, m)) < [[1], [0.6], [0.1]]
    leaves, candidates = Leaves(backend.observation_sums(members), modules, holds), range(1, 27, 2)
    gains, observations = backend.best_splits(leaves, candidates, min_leaf)
    on_cpu = backend_for("cpu", values).best_splits(leaves, candidates, min_leaf)
    assert (gains.tolist(), observations.tolist()) == (on_cpu[0].tolist(), on_cpu[1].tolist())
    for candidate, gain, observation in zip(candidates, gains, observations, strict=True):
        leaf, regulator = divmod(candidate, 9)
        cells, x = values[members.row(modules[leaf])][:, holds[leaf]], backend.filled_regulators[regulator]
        sides = {cut: x[holds[leaf]] <= cut for cut in x[holds[leaf]]}
        plain = {
            cut: block_formula(cells[:, low]) + block_formula(cells[:, ~low]) - block_formula(cells)
            for cut, low in sides.items()
            if min(low.sum(), (~low).sum()) >= min_leaf
        }
        assert gain == pytest.approx(max(plain.values(), default=-np.inf))
        assert not plain or plain[x[observation]] == pytest.approx(gain)


def test_the_result_has_its_score_and_no_legal_move_gains():
    frame, options, _ = planted(missing=0.03)
    network = segal(frame, **options, max_splits=3)
    (candidates, forest, splits), values = network.regulation, network.expression.values
    inner, module_of = forest.middle < forest.end, network.members.rows[np.argsort(network.members.members)]
    leaves = [[] for _ in range(7)]
    for node in np.flatnonzero(~inner):
        leaves[forest.tree[node]].append(forest.order[forest.tree[node], forest.first[node] : forest.end[node]])
    assert max(map(len, leaves)) == 4 and min(len(leaf) for own in leaves for leaf in own) >= 5
    for node, gene, value in zip(
        np.flatnonzero(inner), candidates[splits.regulator.ravel()], splits.value.ravel(), strict=True
    ):
        row = values[gene, forest.order[forest.tree[node]]]
        assert not (row[forest.first[node] : forest.middle[node]] > value).any()
        assert not (row[forest.middle[node] : forest.end[node]] <= value).any()

    def score(assignment):
        return sum(block_formula(values[assignment == k][:, leaf]) for k, own in enumerate(leaves) for leaf in own)

    assert score(module_of) == pytest.approx(network.summary["score"], rel=1e-12)
    for gene, module in np.ndindex(90, 7):
        moved = np.where(np.arange(90) == gene, module, module_of)
        graph = nx.DiGraph(zip(moved[candidates[splits.regulator.ravel()]], forest.tree[inner], strict=True))
        if len(set(moved)) == 7 and nx.is_directed_acyclic_graph(graph):
            assert score(moved) <= network.summary["score"] + 1e-5


@pytest.mark.parametrize("options", [{}, {"regulators": None, "missing": 0.05}])
def test_cache_device_threads_and_order_change_nothing(options):
    frame, settings, _ = planted(missing=options.pop("missing", 0))
    expected = segal(frame, **settings | options)
    assert len(expected.summary["score_by_round"]) > 2
    uncached = segal(frame, **settings | options, cache=False)
    assert everything(uncached) == everything(expected) and uncached.summary["tests"] > 2 * expected.summary["tests"]
    assert everything(segal(frame, **settings | options, device="cuda")) == everything(expected)
    assert everything(segal(frame.iloc[:, ::-1], **settings | options, threads=3)) == everything(expected)


def test_a_given_start_is_improved():
    frame, options, truth = planted(120, 4, 120)
    start = pd.Series(np.array(list("abcd"))[np.where(np.arange(120) % 6, truth, (truth + 1) % 4)], frame.columns)
    found = segal(frame, modules=start[:-3], regulators=options["regulators"]).modules.set_index("gene").module
    assert len(found) == 117 and (found[frame.columns[:-3]] == np.array(list("abcd"))[truth[:-3]]).mean() > 0.95


def test_a_lone_module_has_no_regulator_of_its_own(tmp_path):
    network = segal(planted()[0], n_modules=1)
    network.save(tmp_path)
    assert network.regulators.empty and (tmp_path / "figures" / "module_0.svg").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --n-modules"),
        ({"n_modules": 91}, "90 genes cannot fill 91"),
        ({"n_modules": 3, "min_leaf": 21}, "Lower --min-leaf"),
        ({"n_modules": 3, "method": "lemon-tree"}, "Add --method segal"),
        ({"n_modules": 3, "stop_after": "clustering"}, "no clustering stage"),
        ({"modules": [("g0001", 1), ("g0002", 1), ("g0002", 2)]}, "in several: 'g0002'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(gpubn.InputError, match=message):
        segal(planted()[0], **options)


def test_every_saved_state_resumes(tmp_path):
    frame, options, _ = planted()
    expected = everything(segal(frame, **options))
    for _ in every_saved_state(lambda **saving: segal(frame, **options, **saving), tmp_path, at_least=4):
        assert everything(segal(frame, **options, checkpoint=tmp_path)) == expected


@pytest.mark.parametrize(("n_ranks", "balance"), [(1, "weighted"), (2, "block"), (3, "weighted")])
def test_the_command_on_ranks(tmp_path, n_ranks, balance):
    planted()[0].T.to_csv(tmp_path / "x.csv")
    options = "--method", "segal", "--n-modules", 7, "--balance", balance, "--device", "cpu", "-o", "ranks"
    run(*mpiexec(n_ranks), *GPUBN, "modules", "x.csv", *options, cwd=tmp_path, check=True)
    segal(tmp_path / "x.csv", n_modules=7).save(tmp_path / "alone")
    files = [
        {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*") if path.suffix != ".html"}
        for name in ("ranks", "alone")
    ]
    assert files[0] == files[1] and {"edges.tsv", "module_6.svg"} < files[0].keys()
    assert ElementTree.fromstring(gzip.decompress(files[0]["regulators.xml.gz"])).find(".//Regulator") is not None


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.booleans()), max_size=60))
def test_reach_follows_a_changing_graph(steps):
    reach, graph = Reach(7), nx.empty_graph(7, nx.MultiDiGraph)
    for source, target, removing in steps:
        before = [nx.descendants(graph, node) for node in graph]
        if removing and graph.has_edge(source, target):
            graph.remove_edge(source, target)
            assert reach.remove(source, target) >= {v for v in graph if nx.descendants(graph, v) != before[v]}
        elif not nx.has_path(graph, target, source):
            graph.add_edge(source, target)
            reach.add(source, target)
        assert all(set(np.flatnonzero(reach.descendants(v))) == {v, *nx.descendants(graph, v)} for v in graph)
