"""The six learners by name, each followed by the same orientation."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Ints, Lists
from gpubn.constraint import local
from gpubn.constraint.colliders import find_colliders
from gpubn.constraint.orientation import PartialDag
from gpubn.constraint.pc_stable import pc_stable
from gpubn.constraint.priors import Priors
from gpubn.constraint.tester import Tester
from gpubn.options import Algorithm
from gpubn.parallel.checkpoint import Record


class Graph(NamedTuple):
    edges: list[tuple[int, int, bool]]  # source, target, directed
    n_conflicts: int  # colliders skipped, since they contradict earlier ones or the priors
    dropped: list[tuple[int, int]]  # edges whose one allowed direction would close a cycle

    def edge_array(self) -> Ints:
        """Shape (edges, 3)."""
        return np.array(self.edges, np.int64).reshape(-1, 3)


def learn_skeleton(tester: Tester, algorithm: Algorithm) -> Lists:
    def find() -> Record:
        return (pc_stable(tester) if algorithm == "pc-stable" else local.learn_skeleton(tester, algorithm))._asdict()

    return Lists(**tester.job.stage("skeleton", find))


def learn_graph(tester: Tester, algorithm: Algorithm) -> Graph:
    skeleton = learn_skeleton(tester, algorithm)
    with tester.job.phase("orientation"):
        return orient(skeleton, find_colliders(tester, skeleton).tolist(), tester.priors)


def learn_neighbourhoods(tester: Tester, algorithm: Algorithm, targets: Ints) -> Graph:
    """Edges from a few variables to their neighbours or blankets. Only priors direct them, and only the neighbours'."""
    lists = Lists(**tester.job.stage("skeleton", lambda: local.learn_around(tester, algorithm, targets)._asdict()))
    priors = Priors.none(tester.n_variables) if algorithm in local.BLANKET_FINDERS else tester.priors
    graph, dropped = with_priors(Lists.both_ways(tester.n_variables, lists.rows, lists.members), priors)
    return Graph(graph.edges(), 0, dropped)


def orient(skeleton: Lists, colliders: Iterable[list[int]], priors: Priors) -> Graph:
    graph, dropped = with_priors(skeleton, priors)
    n_conflicts = graph.add_colliders(colliders)
    graph.propagate(with_rule_4=priors.any())
    return Graph(graph.edges(), n_conflicts, dropped)


def equivalence_class(arcs: Ints, priors: Priors) -> Graph:
    """What the data and the priors can say of a DAG's directions. `arcs` has shape (arcs, 2)."""
    parents, present = defaultdict(list), set(map(tuple, arcs.tolist()))
    for source, target in sorted(present):
        parents[target].append(source)
    triples = ([x, z, y] for z, family in parents.items() for x, y in itertools.combinations(family, 2))
    colliders = (triple for triple in triples if present.isdisjoint([(*triple[::2],), (*triple[::-2],)]))
    return orient(Lists.both_ways(len(priors.tier), *arcs.T), colliders, priors)


def with_priors(skeleton: Lists, priors: Priors) -> tuple[PartialDag, list[tuple[int, int]]]:
    """Direct the required arcs, then the edges that are forbidden one way."""
    graph, arcs = PartialDag(skeleton), np.column_stack([skeleton.rows, skeleton.members])
    arcs = arcs[np.lexsort(arcs.T[::-1])]
    required, one_way = priors.required.holds(*arcs.T), ~priors.allows(*arcs.T[::-1])
    return graph, graph.impose([*arcs[required].tolist(), *arcs[one_way & ~required].tolist()])
