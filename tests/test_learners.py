"""The learners apart from the statistics, then with them."""

import networkx as nx
import numpy as np
import pandas as pd
import plain
import pytest
from helpers import ALGORITHMS, learn, related_codes
from hypothesis import given, settings
from hypothesis import strategies as st

import gpubn
from gpubn.arrays import Lists
from gpubn.backends.cpu.g2 import CpuG2
from gpubn.constraint import eliminate, tester
from gpubn.constraint.learners import learn_graph
from gpubn.constraint.orientation import PartialDag
from gpubn.parallel import job

seeds = st.integers(0, 10**6)
every_learner = pytest.mark.parametrize("algorithm", ALGORITHMS)
pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")


def both_ways(edges):
    return {(a, b) for a, b, _ in edges} | {(b, a) for a, b, directed in edges if not directed}


def learned_arcs(backend, algorithm, largest=None):
    return both_ways(learn_graph(tester.Tester(backend, job.Job(), largest), algorithm)[0])


def random_frame(seed, n_variables=12, n_rows=150):
    rng = np.random.default_rng(seed)
    codes = related_codes(rng.integers(2, 5, n_variables), n_rows, seed, missing=rng.choice([0, 0.05]))
    return pd.DataFrame(np.where(codes == 255, np.nan, codes).T, columns=[f"v{i}" for i in range(n_variables)])


def saved(network, folder):
    network.save(folder / "network.tsv")
    network.save(folder / "network.dot")
    return (folder / "network.tsv").read_bytes(), (folder / "network.dot").read_bytes()


@every_learner
@settings(max_examples=25)
@given(seeds, st.integers(2, 9))
def test_an_oracle_gives_the_true_cpdag(algorithm, seed, n):
    rng = np.random.default_rng(seed)
    order, dag = rng.permutation(n).tolist(), nx.empty_graph(n, nx.DiGraph)
    for position, child in enumerate(order):
        dag.add_edges_from((order[i], child) for i in rng.permutation(position)[: min(rng.poisson(1.6), 5)])
    assert learned_arcs(plain.PlainBackend(n, plain.oracle_log_p(dag)), algorithm) == plain.cpdag(dag)


@every_learner
@settings(max_examples=15)
@given(seeds, st.sampled_from([None, None, 0, 1, 2]), st.sampled_from([0.001, 0.05, 0.6]), st.sampled_from([25, 400]))
def test_batches_give_the_graph_of_one_test_at_a_time(algorithm, seed, largest, alpha, n_rows):
    levels = np.random.default_rng(seed).integers(2, 4, 9)
    codes = related_codes(levels, n_rows, seed, missing=0.05 * (seed % 2))
    backend = CpuG2(codes, levels, alpha, 1)
    reference = plain.PlainLearner(9, plain.g2_log_p(codes, levels, backend.xlogx, backend.scale), alpha, largest)
    assert learned_arcs(backend, algorithm, largest) == reference.learn(algorithm)


@given(seeds)
def test_contradictory_colliders_never_give_a_cycle(seed):
    rng, graph = np.random.default_rng(seed), nx.gnp_random_graph(14, 0.3, seed=seed)
    triples = [(x, z, y) for z in graph for x in graph[z] for y in graph[z] if x < y and not graph.has_edge(x, y)]
    colliders = [triples[i] for i in rng.permutation(len(triples))[: rng.integers(12)]]
    oriented = PartialDag(Lists.from_pairs(14, *np.array(graph.to_directed().edges).T))
    oriented.add_colliders(colliders)
    oriented.propagate()
    assert both_ways(oriented.edges()) == plain.orient(graph, colliders)
    assert nx.is_directed_acyclic_graph(nx.DiGraph((a, b) for a, b, directed in oriented.edges() if directed))


@every_learner
@settings(max_examples=6)
@given(seeds)
def test_the_file_ignores_order_and_threads(tmp_path_factory, algorithm, seed):
    folder, frame = tmp_path_factory.mktemp("files"), random_frame(seed)
    network = learn(frame, algorithm=algorithm, threads=1)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(edge[:2] for edge in network.edge_list if edge.directed))
    shuffled = frame.sample(frac=1, random_state=seed)
    if algorithm != "gs":
        shuffled = shuffled.sample(frac=1, axis=1, random_state=seed)
    assert saved(learn(9 - shuffled, algorithm=algorithm, threads=3), folder) == saved(network, folder)


@every_learner
@settings(max_examples=3)
@given(seeds)
@pytest.mark.usefixtures("every_gpu_kernel")
def test_the_file_ignores_the_device(tmp_path_factory, algorithm, seed):
    folder, frame = tmp_path_factory.mktemp("files"), random_frame(seed)
    on_gpu = learn(frame, algorithm=algorithm, device="cuda")
    assert on_gpu.summary["device"]["kind"] == "cuda"
    assert saved(on_gpu, folder) == saved(learn(frame, algorithm=algorithm), folder)


@every_learner
def test_the_graph_ignores_how_the_work_is_cut(algorithm, monkeypatch):
    frame = gpubn.simulate(nodes=150, mean_parents=2, observations=2500).data
    expected = learn(frame, algorithm=algorithm, threads=1)
    monkeypatch.setattr(job, "STEP_SECONDS", 3e-3)
    monkeypatch.setattr(tester, "LONGEST_ITEM_SECONDS", 1e-7)
    monkeypatch.setattr(tester, "RESULTS_PER_BATCH", 50)
    monkeypatch.setattr(eliminate, "FIRST_WAVE_SETS", 1)
    monkeypatch.setattr(eliminate, "SHORTEST_WAVE_SECONDS", 0)
    monkeypatch.setattr("gpubn.backends.cpu.workers._SHORTEST_SLICE", 1e-6)
    assert learn(frame, algorithm=algorithm, threads=4) == expected


@every_learner
@settings(max_examples=5)
@given(seeds)
def test_a_copy_adds_its_one_edge(algorithm, seed):
    frame = random_frame(seed)
    original = frame.columns[seed % 12]
    with pytest.warns(gpubn.GpubnWarning, match="'w'"):
        network = learn(frame.assign(w=7 - frame[original]), algorithm=algorithm)
    assert set(network.edge_list) == {*learn(frame, algorithm=algorithm).edge_list, (original, "w", False, "copy")}


def test_the_first_name_stands_for_its_copies():
    frame = random_frame(1)
    network = learn(frame.assign(b=frame.v3, a=frame.v3))
    assert network.summary["data"]["copies"] == {"b": "a", "v3": "a"}
    assert [edge[:2] for edge in network.edge_list if edge.kind == "copy"] == [("a", "b"), ("a", "v3")]
    assert all(edge.kind == "edge" for edge in learn(frame.assign(a=frame.v3), keep_copies=True).edge_list)


def test_equal_values_with_other_gaps_are_no_copy():
    values = np.tile([0.0, 1, 1, 2], 10)
    frame = pd.DataFrame(
        {"a": values, "b": np.where(values == 2, np.nan, values), "c": np.where(values == 0, np.nan, values)}
    )
    assert learn(frame).summary["data"]["copies"] == {}


@every_learner
def test_constants_stay_isolated(algorithm, device):
    frame = random_frame(2, 5)
    with pytest.warns(gpubn.GpubnWarning, match="constant.*'blank', 'flat'"):
        network = learn(frame.assign(flat=1, blank=np.nan), algorithm=algorithm, device=device)
    assert network.edge_list == learn(frame, algorithm=algorithm).edge_list
    assert {"flat", "blank"} < set(network.nodes)


@every_learner
@pytest.mark.parametrize("columns", ["ab", "ac", "cd"])
def test_tables_with_nothing_to_learn(algorithm, device, columns):
    frame = pd.DataFrame({"a": [0, 0, 1, 1] * 5, "b": [0, 1] * 10, "c": 1, "d": 2})
    network = learn(frame[list(columns)], algorithm=algorithm, device=device)
    assert (network.nodes, network.edge_list) == (tuple(columns), ())


def test_pc_stable_does_not_skip_a_level():
    """Level 1 removes nothing here; only both of a and b separate x from y."""
    dag = nx.DiGraph([(0, 1), (0, 2), (1, 2), (0, 3), (1, 3)])
    assert (2, 3) not in learned_arcs(plain.PlainBackend(4, plain.oracle_log_p(dag)), "pc-stable")


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "gs"])
def test_a_simulated_network_is_mostly_recovered(algorithm):
    """GS fills its blankets with weak associates until the test has no power; the tests above pin its result."""
    simulation = gpubn.simulate(nodes=30, observations=20_000, seed=1)
    network = learn(simulation.data, algorithm=algorithm)
    comparison = gpubn.compare(network, simulation.truth)
    assert comparison.precision > 0.9
    assert comparison.recall > 0.85
