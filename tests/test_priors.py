"""Prior knowledge, and learning around a target."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import plain
import pytest
from helpers import ALGORITHMS, GPUBN, arcs, assert_clear_error, learn, run
from hypothesis import given, settings
from hypothesis import strategies as st

import gpubn
from gpubn.arrays import Lists
from gpubn.constraint import tester
from gpubn.constraint.learners import learn_graph, learn_neighbourhoods
from gpubn.constraint.orientation import PartialDag
from gpubn.knowledge import read_priors
from gpubn.parallel.job import Job

seeds = st.integers(0, 10**6)
every_learner = pytest.mark.parametrize("algorithm", ALGORITHMS)
pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")
DATA = gpubn.simulate(nodes=16, mean_parents=2, observations=1500).data


def random_dag(rng, n):
    order, dag = rng.permutation(n).tolist(), nx.empty_graph(n, nx.DiGraph)
    for position, child in enumerate(order):
        dag.add_edges_from((order[i], child) for i in rng.permutation(position)[: min(rng.poisson(1.6), 4)])
    return dag, order


def some_of(rng, things, share):
    return [thing for thing in things if rng.random() < share]


def is_forbidden(a, b, forbid, tiers, regulators):
    return (
        (a, b) in forbid
        or (a in tiers and b in tiers and tiers[a] > tiers[b])
        or (regulators is not None and a not in regulators)
    )


def refined_class(dag, allowed):
    """The arcs of all DAGs that are equivalent to this one and obey the priors, by trying every orientation."""
    pattern = plain.cpdag(dag)
    free, found = [arc for arc in dag.edges if arc[::-1] in pattern], set()
    for flips in itertools.product([False, True], repeat=len(free)):
        other = nx.empty_graph(dag, nx.DiGraph)
        other.add_edges_from(
            [arc[::-1] if flip else arc for arc, flip in zip(free, flips, strict=True)] + [*dag.edges - free]
        )
        if allowed(set(other.edges)) and nx.is_directed_acyclic_graph(other) and plain.cpdag(other) == pattern:
            found |= set(other.edges)
    return found


def oracle(dag, priors=None):
    return tester.Tester(plain.PlainBackend(len(dag), plain.oracle_log_p(dag)), Job(), None, priors)


@every_learner
@settings(max_examples=40)
@given(seeds, st.integers(3, 7))
def test_an_oracle_and_true_priors_give_the_refined_cpdag(algorithm, seed, n):
    rng = np.random.default_rng(seed)
    dag, order = random_dag(rng, n)
    require = some_of(rng, dag.edges, rng.choice([0, 0.25]))
    forbid = some_of(rng, nx.complement(dag).edges, rng.choice([0, 0.3]))
    tiers = {node: order.index(node) // 3 for node in some_of(rng, order, rng.choice([0, 0.6]))}
    regulators = [node for node in dag if dag[node] or rng.random() < 0.3] or None if seed % 2 else None
    priors = read_priors([*map(str, range(n))], require, forbid, tiers or None, regulators)
    graph = learn_graph(oracle(dag, priors), algorithm)
    found = {(a, b) for a, b, _ in graph.edges} | {(b, a) for a, b, directed in graph.edges if not directed}

    def allowed(arcs):
        return set(require) <= arcs and not any(is_forbidden(*arc, forbid, tiers, regulators) for arc in arcs)

    assert (found, graph.dropped) == (refined_class(dag, allowed), [])


def test_meeks_fourth_rule():
    a, b, c, d = range(4)
    graph = PartialDag(
        Lists.from_pairs(4, *np.array(nx.Graph([(a, b), (a, c), (a, d), (d, c), (c, b)]).to_directed().edges).T)
    )
    graph.impose([[d, c], [c, b]])
    graph.propagate()
    assert (a, b, False) in graph.edges()
    graph.propagate(with_rule_4=True)
    assert (a, b, True) in graph.edges()


@every_learner
@settings(max_examples=12)
@given(seeds)
def test_arbitrary_priors_always_hold(algorithm, seed):
    rng, data = np.random.default_rng(seed), DATA.assign(A=DATA.X03, Z=DATA.X03, Y=DATA.X08)
    names = rng.permutation(data.columns).tolist()
    forbid = some_of(rng, itertools.permutations(names, 2), rng.choice([0, 0.1, 0.5]))
    tiers = {name: int(rng.integers(3)) for name in some_of(rng, names, rng.choice([0, 0.5]))}
    regulators = names[:10] if seed % 2 else None
    require = [
        arc
        for arc in some_of(rng, itertools.combinations(names, 2), 0.06)
        if not is_forbidden(*arc, forbid, tiers, regulators)
    ]
    network = learn(
        data, algorithm=algorithm, require=require, forbid=forbid, tiers=tiers or None, regulators=regulators
    )
    directed = {edge[:2] for edge in network.edge_list if edge.directed}
    assert set(require) <= directed
    assert not [arc for arc in arcs(network) if is_forbidden(*arc, forbid, tiers, regulators)]
    assert nx.is_directed_acyclic_graph(nx.DiGraph(list(directed)))


def test_an_edge_that_can_only_close_a_cycle_is_dropped_and_reported():
    a, b, c = np.random.default_rng(0).normal(size=(3, 400))
    frame = pd.DataFrame({"a": a, "b": a + b, "c": 2 * a + b + c})
    with pytest.warns(gpubn.GpubnWarning, match="closes a cycle: 'c -> a'"):
        network = learn(frame, require=[("a", "b"), ("b", "c")], forbid=[("a", "c")])
    assert (arcs(network), network.summary["dropped_for_priors"]) == ({("a", "b"), ("b", "c")}, [["c", "a"]])


def test_a_regulator_stands_for_its_copies_and_saves_tests():
    network = learn(DATA.assign(A=DATA.X03), regulators=["X03", "X05"])
    assert ("X03", "A", True, "copy") in network.edge_list
    assert network.summary["tests"] < learn(DATA).summary["tests"] / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": [("X01", "X2")]}, "required arcs are not among the variables: 'X2'"),
        ({"forbid": [("x01", "X02")]}, "forbidden arcs are not among the variables: 'x01'"),
        ({"tiers": [["X01"], ["X99"]]}, "tiers are not among the variables: 'X99'"),
        ({"tiers": [["X01"], ["X01"]]}, "two tiers: 'X01'"),
        ({"tiers": {"X01": "early"}}, "Tiers must be numbers"),
        ({"tiers": {"X01": 1, "X02": float("nan")}}, "Tiers must be numbers"),
        ({"target": "X99"}, "--target are not among"),
        ({"require": [("X01", "X02")], "forbid": [("X01", "X02")]}, "also forbidden.*'X01 -> X02'"),
        ({"require": [("X01", "X02")], "tiers": [["X02"], ["X01"]]}, "also forbidden"),
        ({"require": [("X01", "X02")], "regulators": ["X02"]}, "also forbidden"),
        ({"require": [("X01", "X02"), ("X02", "X03"), ("X03", "X01")]}, "form a cycle"),
        ({"require": [("X01", "X01")]}, "form a cycle"),
        ({"require": [("X01", "flat")]}, "constant: 'flat'"),
    ],
)
def test_wrong_priors_fail_before_any_work(options, message):
    with pytest.raises(gpubn.InputError, match=message):
        learn(DATA.assign(flat=1), **options)


@pytest.mark.parametrize(
    ("arc_text", "tier_text"),
    [
        ("X01\tX09\nX05\tX02\n", "X03\t1\nX04\t2\nX07\t10\n"),
        ("\ufefffrom;to\r\nX01;X09\r\n;\r\nX05;X02\r\n", "\ufeffvariable;tier\r\nX03;1\r\nX04;2\r\nX07;10\r\n"),
        (
            '"","from","to"\n"1","X01","X09"\n"2","X05","X02"\n',
            '"","name","tier"\n"1","X03",1\n"2","X04",2\n"3","X07",10\n',
        ),
        ("# known\nX01 X09\nX05   X02", "My tiers\n\nTier,Gene\n1,X03\n2,X04\n10,X07"),
    ],
)
def test_forms_of_prior_files(tmp_path, arc_text, tier_text):
    (tmp_path / "arcs.txt").write_bytes(arc_text.encode())
    (tmp_path / "tiers.txt").write_bytes(tier_text.encode())
    expected = learn(DATA, require=[("X01", "X09"), ("X05", "X02")], tiers=[["X03"], ["X04"], ["X07"]])
    assert learn(DATA, require=tmp_path / "arcs.txt", tiers=tmp_path / "tiers.txt") == expected != learn(DATA)


def test_priors_on_the_command_line(tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "arcs.tsv").write_text("X01\tX09\n")
    command = *GPUBN, "learn", "data.csv", "-o", "n.tsv", "--device=cpu", "--require=arcs.tsv"
    assert run(*command, "--target=X01", cwd=tmp_path).returncode == 0
    assert "X01\tX09\ttrue\tedge" in (tmp_path / "n.tsv").read_text()
    assert_clear_error(run(*command, "--forbid=arcs.tsv", cwd=tmp_path), "also forbidden")


def test_a_checkpoint_of_other_priors_is_refused(tmp_path):
    learn(DATA, checkpoint=tmp_path)
    for options in ({"forbid": [("X01", "X02")]}, {"regulators": ["X01"]}):
        with pytest.raises(gpubn.InputError, match="other data"):
            learn(DATA, checkpoint=tmp_path, **options)


@pytest.mark.parametrize("algorithm", ALGORITHMS[1:])
@settings(max_examples=15)
@given(seeds)
def test_an_oracle_gives_a_targets_true_blanket_or_neighbours(algorithm, seed):
    dag, _ = random_dag(np.random.default_rng(seed), 8)
    graph = dag.to_undirected() if algorithm in ("mmpc", "si-hiton-pc") else nx.moral_graph(dag)
    found = learn_neighbourhoods(oracle(dag), algorithm, np.array([2, 5])).edges
    assert {frozenset(edge[:2]) for edge in found} == {frozenset(edge) for edge in graph.edges([2, 5])}


def test_a_target_gets_its_part_of_the_network_for_a_part_of_the_work():
    data = gpubn.simulate(nodes=200, observations=2000).data
    whole = learn(data, algorithm="si-hiton-pc")
    name = whole.edge_list[0].source
    part, blanket = learn(data, target=name), learn(data, target=name, algorithm="iamb")
    assert set(part.nodes) == {name, *whole.to_networkx().to_undirected()[name]}
    assert part.summary["tests"] < whole.summary["tests"] / 15
    assert {edge.kind for edge in blanket.edge_list} == {"blanket"}
