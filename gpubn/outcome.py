"""From a graph of numbered variables to what a `Network` holds."""

from typing import Any

import numpy as np

from gpubn.constraint.learners import Graph
from gpubn.errors import some, warn
from gpubn.fitting.scores import total_score
from gpubn.knowledge import number_names
from gpubn.problem import Problem
from gpubn.recipe import Recipe
from gpubn.resampling import Votes
from gpubn.results.network import Confidence, Edge
from gpubn.tables.levels import Coded


def score_of(problem: Problem, recipe: Recipe, graph: Graph) -> float:
    """A discrete copy counts as its original's child. A Gaussian one has no density."""
    table, parents = problem.table, [list[int]() for _ in problem.table.names]
    for source, target, _ in graph.edges:
        parents[target].append(source)
    originals = number_names(() if problem.gaussian else table.copies.values(), table.names, "the copies")
    rows = np.append(np.arange(len(parents)), originals) if len(originals) else slice(None)
    coded = Coded(table.codes[rows], table.levels[rows], table.log_units[rows])
    return total_score(coded, parents + originals[:, None].tolist(), recipe.score, recipe.prior_weight)


def confidence_of(
    problem: Problem, graph: Graph, votes: Votes
) -> tuple[dict[str, list[float]], tuple[Confidence, ...]]:
    """The measures of the edges, and all pairs. A copy is one in every replicate."""
    names, pairs = problem.table.names, {}
    for (a, b), strength, direction in zip(
        *(x.tolist() for x in (votes.ends, votes.strength, votes.direction)), strict=True
    ):
        pairs[a, b] = Confidence(names[a], names[b], strength, direction)
    copies = [Confidence(*edge[:2], 1.0, 1.0 if edge.directed else 0.5) for edge in problem.copy_edges]
    of_edges = [pairs[a, b] if a < b else pairs[b, a].turned() for a, b, _ in graph.edges] + copies
    measures = {"strength": [pair.strength for pair in of_edges], "direction": [pair.direction for pair in of_edges]}
    likelier = (
        max(pair.turned(), pair, key=lambda way: (way.direction, way.target)) for pair in [*pairs.values(), *copies]
    )
    return measures, tuple(sorted(likelier, key=lambda pair: (-pair.strength, pair.source, pair.target)))


def named(
    problem: Problem, graph: Graph, blankets: bool, speaks: bool
) -> tuple[tuple[str, ...], tuple[Edge, ...], dict[str, Any]]:
    """The nodes, the edges with those of the copies last, and what the summary says of them."""
    table, names = problem.table, problem.table.names
    edges = [Edge(names[a], names[b], directed, "blanket" if blankets else "edge") for a, b, directed in graph.edges]
    edges += problem.copy_edges
    dropped = [[names[a], names[b]] for a, b in graph.dropped]
    if dropped and speaks:
        warn(f"Edges are left out, as their one allowed direction closes a cycle: {some(map(' -> '.join, dropped))}.")
    everyone = [*names, *table.constants, *table.copies]
    around = {names[target] for target in problem.targets}.union(*(edge[:2] for edge in edges))
    data = {"variables": len(everyone), "observations": table.codes.shape[1], "missing_values": table.n_missing}
    counts = {
        "data": data | {"constants": table.constants, "copies": table.copies},
        "edges": len(edges),
        "directed_edges": sum(edge.directed for edge in edges),
        "dropped_for_priors": dropped,
    }
    return tuple(around if len(problem.targets) else everyone), tuple(edges), counts
