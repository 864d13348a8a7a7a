"""The six learners by name, each followed by the same orientation."""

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


def learn_graph(tester: Tester, algorithm: Algorithm) -> Graph:
    if tester.n_variables < 2:
        return Graph([], 0, [])

    def find() -> Record:
        return (pc_stable(tester) if algorithm == "pc-stable" else local.learn_skeleton(tester, algorithm))._asdict()

    skeleton = Lists(**tester.job.stage("skeleton", find))
    with tester.job.phase("orientation"):
        colliders = find_colliders(tester, skeleton)
        graph, dropped = _with_priors(skeleton, tester.priors)
        n_conflicts = graph.add_colliders(colliders.tolist())
        graph.propagate(with_rule_4=tester.priors.any())
        return Graph(graph.edges(), n_conflicts, dropped)


def learn_neighbourhoods(tester: Tester, algorithm: Algorithm, targets: Ints) -> Graph:
    """Edges from a few variables to their neighbours or blankets. Only priors direct them, and only the neighbours'."""
    if tester.n_variables < 2:
        return Graph([], 0, [])
    lists = Lists(**tester.job.stage("skeleton", lambda: local.learn_around(tester, algorithm, targets)._asdict()))
    pairs = np.unique(np.hstack([[lists.rows, lists.members], [lists.members, lists.rows]]), axis=1)
    priors = Priors.none(tester.n_variables) if algorithm in local.BLANKET_FINDERS else tester.priors
    graph, dropped = _with_priors(Lists.from_pairs(tester.n_variables, *pairs), priors)
    return Graph(graph.edges(), 0, dropped)


def _with_priors(skeleton: Lists, priors: Priors) -> tuple[PartialDag, list[tuple[int, int]]]:
    """Direct the required arcs, then the edges that are forbidden one way."""
    graph, arcs = PartialDag(skeleton), np.column_stack([skeleton.rows, skeleton.members])
    arcs = arcs[np.lexsort(arcs.T[::-1])]
    required, one_way = priors.required.holds(*arcs.T), ~priors.allows(*arcs.T[::-1])
    return graph, graph.impose([*arcs[required].tolist(), *arcs[one_way & ~required].tolist()])
