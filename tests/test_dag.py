"""Directing the undirected edges."""

import itertools
import random

import networkx as nx
import pytest
from helpers import arcs, skeleton
from hypothesis import given, settings
from hypothesis import strategies as st

import gpubn
from gpubn import Edge, Network
from gpubn.results.compare import equivalence_class

pytestmark = pytest.mark.filterwarnings("ignore:Directions were chosen")


def colliders(directed, adjacent):
    meeting = ((a, b, c) for (a, c), (b, d) in itertools.permutations(directed, 2) if c == d)
    return {(a, b, c) for a, b, c in meeting if frozenset((a, b)) not in adjacent}


@settings(max_examples=300)
@given(st.integers(0, 10**6))
def test_a_consistent_extension_is_found_whenever_one_exists(seed):
    rng = random.Random(seed)
    pairs = rng.sample(list(itertools.combinations(rng.sample("abcdef", 6), 2)), rng.randint(1, 9))
    network = Network(tuple("abcdef"), tuple(Edge(a, b, rng.random() < 0.3) for a, b in pairs))
    given_arcs, adjacent = {edge[:2] for edge in network.edge_list if edge.directed}, skeleton(pairs)
    free = [(edge[:2], edge[1::-1]) for edge in network.edge_list if not edge.directed]

    def consistent(directed):
        same = colliders(directed, adjacent) == colliders(given_arcs, adjacent)
        return same and nx.is_directed_acyclic_graph(nx.DiGraph(directed))

    dag = network.to_dag()
    assert nx.is_directed_acyclic_graph(dag.to_networkx())
    assert given_arcs <= arcs(dag) and skeleton(dag.edge_list) == adjacent
    exists = any(consistent(given_arcs | set(choice)) for choice in itertools.product(*free))
    assert consistent(arcs(dag)) == exists == (not dag.summary.get("dag", {}).get("new_colliders_at"))


def test_a_cpdag_gives_a_member_of_its_class():
    cpdag = equivalence_class(gpubn.simulate(nodes=300, mean_parents=1.5, observations=1).truth)
    assert equivalence_class(cpdag.to_dag()) == cpdag != cpdag.to_dag()


def test_it_says_what_it_chose():
    square = Network(tuple("abcd"), tuple(Edge(a, b, False) for a, b in ("ab", "bc", "cd", "da")))
    with pytest.warns(gpubn.GpubnWarning, match="chosen for 4 undirected .* new colliders at 'd'"):
        assert square.to_dag().summary["dag"] == {"chosen_directions": 4, "new_colliders_at": ["d"]}
    assert square.summary == {}


def test_measures_and_kinds_follow_their_edges():
    edges = Edge("a", "b", False, "copy"), Edge("c", "b", True)
    with pytest.warns(gpubn.GpubnWarning, match="cannot tell this choice from others"):
        dag = Network(tuple("abc"), edges, measures={"direction": [0.25, 0.875]}).to_dag()
    assert dag.edges.to_numpy().tolist() == [["b", "a", True, "copy", 0.75], ["c", "b", True, "edge", 0.875]]


def test_a_cycle_is_refused():
    with pytest.raises(gpubn.InputError, match="has a cycle through"):
        Network(tuple("abc"), tuple(Edge(a, b, True) for a, b in ("ab", "bc", "ca"))).to_dag()
