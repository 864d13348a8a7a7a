"""Whole module networks: their quality, their files, and their independence of the hardware."""

import gzip
import json
import tracemalloc
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import GPUBN, ROOT, adjusted_rand, assert_clear_error, faulty, mpiexec, run

import gpubn
from gpubn.backends.cpu.modules import CpuModules
from gpubn.modules import splits
from gpubn.modules.consensus import consensus
from gpubn.modules.settings import ConsensusSettings
from gpubn.parallel import checkpoint, job
from gpubn.results.lemon_tree_files import is_top
from gpubn.results.trees import UNIFORM, Forest

QUICK = {"runs": 3, "steps": 6, "tree_steps": 12, "burn_in": 2, "sample_steps": 5, "min_size": 5}
QUICK_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]


def learn_modules(data, **options):
    return gpubn.learn_modules(data, **{"device": "cpu", "quiet": True} | QUICK | options)


def planted(n_modules=4, size=15, n_observations=60, missing=0.0):
    """Module k, of genes "mk_*", is high or low as regulator "rk" is. The regulators "decoy*" do nothing."""
    rng = np.random.default_rng(0)
    drivers, decoys = rng.normal(size=(2, n_modules, n_observations))
    columns = {f"r{k}": row for k, row in enumerate(drivers)} | {f"decoy{k}": row for k, row in enumerate(decoys)}
    for k, row in enumerate(drivers):
        columns |= {f"m{k}_{i}": (-1) ** k * np.sign(row) + rng.normal(0, 0.4, n_observations) for i in range(size)}
    frame = pd.DataFrame(columns, index=[f"s{i}" for i in range(n_observations)]).round(4)
    return frame.mask(rng.random(frame.shape) < missing)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def files_of(network, folder):
    network.save(folder)
    return files_in(folder)


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    path = tmp_path_factory.mktemp("matrix") / "matrix.tsv"
    planted(missing=0.02).T.to_csv(path, sep="\t", index_label="gene", na_rep="NA")
    return path


@pytest.fixture(scope="module")
def network(matrix):
    return learn_modules(matrix)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_planted_modules_and_regulators_are_recovered(missing):
    frame = planted(size=40, missing=missing)
    genes, candidates = [name for name in frame if name[0] == "m"], [name for name in frame if name[0] != "m"]
    network = gpubn.learn_modules(frame, genes=genes, regulators=candidates, device="cpu", quiet=True)
    modules = network.modules.groupby("module").gene.agg(lambda genes: {gene[1] for gene in genes})
    assert sorted(map(sorted, modules)) == [["0"], ["1"], ["2"], ["3"]]
    assert len(network.modules) == 160
    best = network.regulators.groupby("module").first()
    assert best.regulator.tolist() == [f"r{min(planted_as)}" for planted_as in modules]
    assert (best.p_value == 1 / 9).all()


def test_devices_give_the_same_files(tmp_path):
    frame, options = planted(3, 8, 14, missing=0.05), {"runs": 2, "steps": 2}
    on_gpu = learn_modules(frame, device="cuda", **options)
    assert on_gpu.summary["device"]["kind"] == "cuda"
    assert files_of(on_gpu, tmp_path / "gpu") == files_of(learn_modules(frame, **options), tmp_path / "cpu")


def test_threads_batches_and_gene_order_change_nothing(network, tmp_path, monkeypatch):
    monkeypatch.setattr(CpuModules, "picks_per_batch", 7)
    monkeypatch.setattr(splits, "PAIRS_PER_BATCH", 200)
    monkeypatch.setattr(job, "STEP_SECONDS", 1e-3)
    monkeypatch.setattr("gpubn.backends.cpu.workers._SHORTEST_SLICE", 1e-7)
    again = learn_modules(planted(missing=0.02).sample(frac=1, axis=1, random_state=0), threads=3)
    assert files_of(again, tmp_path / "again") == files_of(network, tmp_path / "first")
    assert not learn_modules(planted(missing=0.02), seed=1).regulators.equals(network.regulators)


@pytest.mark.parametrize(("n_ranks", "balance"), [(2, "weighted"), (3, "block"), (5, "weighted"), (5, "none")])
def test_ranks_give_the_same_files(matrix, network, tmp_path, n_ranks, balance):
    """With 3 runs, 5 ranks sweep each run together, and split the large nodes."""
    done = run(
        *mpiexec(n_ranks),
        *GPUBN,
        "modules",
        matrix,
        "-o",
        tmp_path / "ranks",
        "--device=cpu",
        f"--balance={balance}",
        *QUICK_FLAGS,
    )
    assert done.returncode == 0 and done.stderr.count("Wrote") == 1, done.stderr
    assert files_in(tmp_path / "ranks") == files_of(network, tmp_path / "alone")


def test_every_saved_state_resumes(matrix, network, tmp_path, monkeypatch):
    states, save = [], checkpoint.Checkpoint.save
    with monkeypatch.context() as patch:
        patch.setattr(job, "STEP_SECONDS", 1e-5)
        patch.setattr(checkpoint.Checkpoint, "save", lambda self: save(self) and states.append(self.path.read_bytes()))
        learn_modules(matrix, checkpoint=tmp_path, checkpoint_interval=1e-9)
    assert len(states) > 20
    for state in states:
        (tmp_path / checkpoint.FILE_NAME).write_bytes(state)
        resumed = learn_modules(matrix, checkpoint=tmp_path)
        assert resumed.regulators.equals(network.regulators)
    assert resumed.summary["tests"] == 0 < network.summary["tests"]
    with pytest.raises(gpubn.InputError, match="other seed"):
        learn_modules(matrix, checkpoint=tmp_path, seed=5)
    with pytest.raises(gpubn.InputError, match="other data"):
        learn_modules(matrix, checkpoint=tmp_path, regulators=["r0"])


def test_a_stopped_job_resumes_on_other_ranks(matrix, network, tmp_path):
    command = "modules", matrix, "-o", "out", "--device=cpu", "--checkpoint=state", *QUICK_FLAGS
    assert run(*mpiexec(2), *faulty("SIGTERM", 0, 25), *command, cwd=tmp_path).returncode == 143
    assert not files_in(tmp_path / "out")
    assert "Resuming" in run(*mpiexec(3), *GPUBN, *command, cwd=tmp_path).stderr
    assert files_in(tmp_path / "out") == files_of(network, tmp_path / "alone")


@pytest.mark.parametrize("stage", ["steps", "splits"])
def test_checkpoints_of_format_1_resume(tmp_path, stage):
    stored = ROOT / "tests" / "stored"
    (tmp_path / checkpoint.FILE_NAME).write_bytes((stored / f"checkpoint-1-modules-{stage}.npz").read_bytes())
    resumed, whole = (
        learn_modules(stored / "matrix.tsv.gz", standardize=False, checkpoint=c) for c in (tmp_path, None)
    )
    assert resumed.regulators.equals(whole.regulators)


def test_the_tables_follow_from_the_xml(network, tmp_path):
    network.save(tmp_path)
    root, totals = ElementTree.fromstring(gzip.decompress((tmp_path / "lemon-tree/regulators.xml.gz").read_bytes())), {}
    for module in root:
        assert len(module.findall("RegulationTrees/Root")) == 2
        for node in module.iter("TreeNode"):
            held, children = node.get("condSet").split(";"), node.findall("TreeNode")
            assert len(children) == int(node.get("numChildren"))
            assert len(node.findall("Regulator")) == len(node.findall("RandomRegulator")) == 5 * len(children)
            assert not children or sorted(o for child in children for o in child.get("condSet").split(";")) == sorted(
                held
            )
            for draw in node[: 10 * len(children)]:
                key, row = (
                    (draw.tag, draw.get("name"), int(module.get("id"))),
                    network.expression.genes.index(draw.get("name")),
                )
                assert float(draw.get("splitValue")) in network.expression.values[row, [*map(int, held)]]
                totals[key] = totals.get(key, 0) + len(held) / 60 * np.exp(float(draw.get("entropy")) / len(held))
    for tag, name in (("Regulator", "allreg"), ("RandomRegulator", "randomreg")):
        lines = [line.split("\t") for line in (tmp_path / f"lemon-tree/regulators.{name}.txt").read_text().splitlines()]
        assert {(tag, gene, int(module)): float(score) for gene, module, score in lines} == pytest.approx(
            {key: total for key, total in totals.items() if key[0] == tag}, abs=1e-6
        )
        assert {len(line[2]) for line in lines} == {10}
    for module, gene, score, p_value in pd.read_csv(tmp_path / "regulators.tsv", sep="\t").to_numpy():
        assert score == pytest.approx(totals["Regulator", gene, module], rel=1e-5)
        rivals = [total for (tag, _, k), total in totals.items() if (tag, k) == ("RandomRegulator", module)]
        assert p_value == pytest.approx(
            (1 + sum(np.array(rivals) >= totals["Regulator", gene, module] - 1e-9)) / 69, rel=1e-5
        )


def test_edges_are_ranked_and_capped(matrix, network):
    expected = network.regulators.merge(network.modules, on="module").query("regulator != gene")
    assert set(map(tuple, network.edges.to_numpy())) == set(
        map(tuple, expected[["regulator", "gene", "score", "module"]].to_numpy())
    )
    assert network.edges.score.is_monotonic_decreasing
    assert learn_modules(matrix, max_edges=100).edges.equals(network.edges[:100])


def test_top_regulators():
    assert [is_top(np.arange(n, dtype=float)).sum() for n in (0, 49, 50, 149, 150)] == [0, 0, 1, 1, 2]
    assert not is_top(np.ones(300)).any()


def test_acyclic_drops_only_parents_that_close_cycles():
    frame = planted(2)
    modules = {gene: f"{gene[:2]} {int(gene[3:]) % 3}" for gene in frame if gene[0] == "m"}
    full, acyclic = (
        learn_modules(frame, modules=modules, acyclic=flag, tree_steps=40).module_graph for flag in (False, True)
    )
    graph = nx.from_pandas_edgelist(acyclic, create_using=nx.DiGraph)
    assert nx.is_directed_acyclic_graph(graph)
    dropped = set(map(tuple, full.to_numpy())) - set(map(tuple, acyclic.to_numpy()))
    assert any(source != target for source, target, *_ in dropped)
    for source, target, _, score in dropped:
        stronger = nx.from_pandas_edgelist(acyclic[acyclic.score >= score], create_using=nx.DiGraph)
        assert source == target or nx.has_path(stronger, target, source)


def test_a_run_can_be_taken_up_from_its_own_files(matrix, network, tmp_path):
    whole = files_of(network, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    stopped = files_of(learn_modules(matrix, stop_after="clustering"), tmp_path)
    assert stopped.pop("notes.txt") == b"mine"
    assert b'id="regulators"' not in stopped.pop("report.html")
    assert stopped == {name: content for name, content in whole.items() if "cluster" in name or name == "modules.tsv"}
    for option, file in (
        ("modules", "modules.tsv"),
        ("modules", "lemon-tree/tight_clusters.txt"),
        ("clusterings", "lemon-tree/cluster_list.txt"),
    ):
        assert files_of(learn_modules(matrix, **{option: tmp_path / file}), tmp_path) == whole | {"notes.txt": b"mine"}
    assert learn_modules(matrix, modules=network.modules).regulators.equals(network.regulators)


def test_lemon_trees_input_files(matrix, network, tmp_path):
    (tmp_path / "spaced.txt").write_text(matrix.read_text().replace("\t-", " -").replace("\t", "   "))
    assert learn_modules(tmp_path / "spaced.txt").regulators.equals(network.regulators)
    (tmp_path / "modules.txt").write_text("m1_0\t1\nm1_1\t1\nm0_0\t0\nm0_1 0\n".replace(" ", "\t"))
    assert learn_modules(matrix, modules=tmp_path / "modules.txt").modules.module.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "text",
    [
        "r0\nr1\n",
        "# mine\nr0\td\n\nr1\tc",
        "r0 d\nr1\n",
        "\ufeffRegulator\r\nr0\r\nr1\r\nr0\r\n",
        '"","x"\n"1","r0"\n"2","r1"\n',
        "List,\n,\nGene ID,why\n r0 ,a\nr1,b\n",
    ],
)
def test_forms_of_a_regulator_list(matrix, network, tmp_path, text, recwarn):
    (tmp_path / "list.txt").write_bytes(text.encode())
    found = learn_modules(matrix, regulators=tmp_path / "list.txt", modules=network.modules)
    assert found.gene_names(found.regulation.candidates) == ["r0", "r1"]
    assert not recwarn.list


def test_figures_keep_names_as_text(tmp_path):
    awkward = {"r0": "<b>&β", "m0_0": '"q",=1+1'}
    network = learn_modules(planted(2).rename(columns=awkward), regulators=["<b>&β", "r1"])
    network.save(
        tmp_path, names={"r1": "lexA"}, colors={"s3": "red", "s4": 'x"/><script'}, cut_level=2, regulator_mean=True
    )
    figures = [ElementTree.parse(path).getroot() for path in (tmp_path / "figures").iterdir()]
    texts = {element.text for figure in figures for element in figure}
    assert len(figures) == len(network.module_names)
    assert {"<b>&β", '"q",=1+1', "lexA", "s59"} <= texts
    assert [element.get("fill") for element in figures[0]].count("red") == 1
    assert '"q",=1+1' in pd.read_csv(tmp_path / "modules.tsv", sep="\t").gene.tolist()
    assert (
        'name="&lt;b&gt;&amp;&#946;"'
        in gzip.decompress((tmp_path / "lemon-tree/regulators.xml.gz").read_bytes()).decode()
    )


def test_standardising_and_the_prior_mean():
    frame = planted(2)
    rescaled = frame * np.exp2(np.arange(frame.shape[1]) % 9)
    assert learn_modules(rescaled).regulators.equals(learn_modules(frame).regulators)
    raw, shifted = learn_modules(frame, standardize=False), learn_modules(frame + 64, standardize=False, prior_mu=64)
    assert raw.expression.values.std(1).max() > 1.1
    assert raw.modules.equals(shifted.modules)


def test_a_module_without_any_split(tmp_path):
    network = learn_modules(planted(2), score_gain=1e6)
    assert len(network.regulators) == len(network.edges) == len(network.module_graph) == 0
    assert files_of(network, tmp_path)["regulators.tsv"] == b"module\tregulator\tscore\tp_value\n"


def test_a_node_without_candidates_loses_its_subtree():
    first, middle, end = np.array(
        [(0, 4, 6), (0, 2, 4), (0, 1, 2), (0, 1, 1), (1, 2, 2), (2, 4, 4), (4, 6, 6), (0, 6, 6)]
    ).T
    forest = Forest(np.arange(2), np.zeros((2, 6)), np.array([0] * 7 + [1]), first, middle, end, np.zeros(8))
    assert [depth for _, depth in forest.walk(0)] == [0, 1, 2, 3, 3, 2, 1]
    smaller, kept = forest.without_subtrees(np.array([1]))
    assert (np.flatnonzero(kept).tolist(), smaller.middle.tolist()) == ([0, 1, 6, 7], [4, 4, 6, 6])
    frame = planted(2).assign(switch=lambda frame: frame.r0 > 0).astype(float)
    network = learn_modules(frame, regulators=["switch"], discard_perfect_splits=True)
    forest = network.regulation.forest
    assert (forest.middle < forest.end).sum() == len(network.regulation.splits.score)
    assert (network.regulation.splits.regulator == 0).all()


def test_consensus_needs_no_dense_matrix():
    rng, truth = np.random.default_rng(0), np.arange(12_000) % 120
    runs = np.where(rng.random((10, 12_000)) < 0.8, truth, rng.integers(120, size=(10, 12_000)))
    tracemalloc.start()
    found = consensus(runs, ConsensusSettings(min_size=50))
    giant = consensus(np.zeros((1, 50_000), int), ConsensusSettings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 120 and len(giant[0]) == 50_000
    assert peak < 12_000**2 * 8 / 4


def test_what_is_left_out_is_named():
    with pytest.warns(gpubn.GpubnWarning) as caught:
        network = learn_modules(planted(2).assign(flat=3.0), regulators=["r0", "absent", "flat"])
    assert [str(warning.message).split(": ")[1] for warning in caught] == ["'absent'.", "'flat'.", "'flat'."]
    assert "flat" not in network.expression.genes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"regulators": ["x", "y"]}, "None of the regulators.*'x', 'y'"),
        (None, {"regulators": []}, "No regulators are listed"),
        (None, {"modules": [("m0_0",)]}, "no label for 'm0_0'"),
        (None, {"min_size": 30, "clusterings": [{"r0": 1, "r1": 1}]}, "largest group has 2 genes. Lower --min-size"),
        (None, {"min_size": 300}, "Lower --min-size"),
        (None, {"min_density": 500}, "Lower --min-density"),
        (None, {"burn_in": 12}, "burn_in .12. is below tree_steps"),
        (None, {"prior_beta": 0}, "prior_beta must be"),
        (lambda frame: frame[:3], {}, "3 observations.*at least 4"),
        (lambda frame: frame.assign(tissue="leaf"), {}, "hold text: 'tissue'"),
        (lambda frame: frame.assign(r0=np.inf), {}, "'r0' is infinite"),
    ],
)
def test_clear_errors(change, options, message):
    with pytest.raises(gpubn.InputError, match=message):
        learn_modules(planted(2).pipe(change or pd.DataFrame), **options)


def test_errors_of_the_command(matrix, tmp_path):
    lines = matrix.read_text().split("\n")
    (tmp_path / "text.tsv").write_text("\n".join([*lines[:2], lines[2].rsplit("\t", 1)[0] + "\thigh", *lines[3:]]))
    assert_clear_error(run(*GPUBN, "modules", "text.tsv", "-o", "out", cwd=tmp_path), "'r1'", "'high'", "'s59'")
    assert_clear_error(run(*GPUBN, "modules", matrix, "-o", "text.tsv", cwd=tmp_path), "Cannot write text.tsv")
    assert_clear_error(run(*GPUBN, "modules", matrix, "-o", "out", "--cut-level=0", cwd=tmp_path), "cut_level")


@pytest.fixture(scope="module")
def parity(shared):
    frame = pd.read_csv(shared / "data/expression/parity_input.tsv.gz", sep="\t", index_col=0).T
    return frame, json.loads((shared / "expected/lemon_tree_parity.json").read_text())


def test_clusters_agree_with_the_peers_as_they_do_with_each_other(parity):
    frame, peers = parity
    network = learn_modules(frame, runs=10, steps=10, stop_after="clustering")
    ours = network.runs[1][:, pd.Index(network.expression.genes).get_indexer(frame.columns)]
    theirs = peers["clusterings"]["single_parsimone"] + peers["clusterings"]["single_lemon_tree"]
    agreement = np.mean([adjusted_rand(a, b) for a in ours for b in theirs])
    print(f"mean adjusted Rand index {agreement:.3f}")
    assert agreement >= 0.35


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_scores_agree_with_the_peers_as_they_do_with_each_other(parity, seed):
    frame, peers = parity
    modules, candidates = dict(zip(frame.columns, peers["fixed_modules"], strict=True)), frame.columns[:100]
    options = {"modules": modules, "regulators": candidates, "discard_perfect_splits": True, "seed": seed}
    network = gpubn.learn_modules(frame, device="cpu", quiet=True, **options)
    ours = (
        network.regulators.pivot(index="module", columns="regulator", values="score")
        .reindex(columns=candidates)
        .fillna(0)
    )
    runs = [run for peer in peers["scores"].values() for run in peer]
    correlations = [np.corrcoef(ours.to_numpy().ravel(), np.ravel(run))[0, 1] for run in runs]
    found = {
        "internal_nodes": len(network.regulation.splits.score),
        "total_score": network.scores().score.sum(),
        "total_random_score": network.scores(UNIFORM).score.sum(),
    }
    print(f"correlation {np.mean(correlations):.3f}", found)
    assert np.mean(correlations) >= 0.94
    for name, total in found.items():
        assert total == pytest.approx(
            np.mean([run[name] for peer in peers["run_totals"].values() for run in peer]), rel=0.03
        )
