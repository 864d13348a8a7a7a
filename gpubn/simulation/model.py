"""The nodes of a Bayesian network with their parameters: making random ones, and sampling."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Codes, Floats
from gpubn.errors import InputError, some

LARGEST_TABLE = 2**24
MOST_PARENTS = 31  # a table has an axis for each
_SUM_TOLERANCE = 0.02  # published tables are rounded


class Node(NamedTuple):
    name: str
    levels: tuple[str, ...]
    parents: tuple[int, ...]
    probabilities: Floats  # [parent's level, ..., own level]


class GaussianNode(NamedTuple):
    name: str
    parents: tuple[int, ...]
    intercept: float
    coefficients: Floats  # [parent]
    sd: float  # of the residuals; 0 for a constant, or an exact function of the parents

    def mean(self, values: Floats) -> Floats:
        """Given `values`, of shape (nodes, rows)."""
        return self.intercept + self.coefficients @ values[list(self.parents)]


def sums_to_one(probabilities: Floats) -> bool:
    return bool((np.abs(probabilities.sum(-1) - 1) <= _SUM_TOLERANCE).all())


def parents_first(parents: Mapping[int, Iterable[int]], names: Sequence[str], source: object) -> list[int]:
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        raise InputError(
            f"{source} has a cycle through {some(names[i] for i in error.args[1][1:])}. Break it."
        ) from None


def random_model(n_nodes: int, mean_parents: float, max_parents: int, n_levels: int, seed: int) -> list[Node]:
    """Each parent pushes its child towards a level of its own, so every arc shows in the data."""
    if n_levels ** (min(max_parents, n_nodes - 1) + 1) > LARGEST_TABLE:
        raise InputError(f"{max_parents} parents of {n_levels} levels need too large a table. Lower either number.")
    rng = np.random.default_rng([seed, 0])
    order = rng.permutation(n_nodes)
    counts = np.minimum(
        rng.binomial(max_parents, min(mean_parents / max(max_parents, 1), 1), n_nodes), np.arange(n_nodes)
    )
    labels, nodes = tuple(f"s{level}" for level in range(n_levels)), {}
    for position, node in enumerate(order.tolist()):
        parents = tuple(order[rng.choice(position, counts[position], replace=False)].tolist())
        scores = rng.normal(0, 0.3, n_levels)
        for _ in parents:
            scores = scores[..., None, :] + rng.uniform(1, 2) * rng.permutation(np.eye(n_levels))
        weights = np.exp(scores)
        nodes[node] = Node(
            f"X{node + 1:0{len(str(n_nodes))}}", labels, parents, weights / weights.sum(-1, keepdims=True)
        )
    return [nodes[node] for node in range(n_nodes)]


def sample(model: Sequence[Node], order: list[int], n_rows: int, seed: int) -> Codes:
    """Shape (nodes, rows). `order` lists parents before their children."""
    codes = np.zeros((len(model), n_rows), np.uint8)
    for number in order:
        node = model[number]
        row = (
            np.ravel_multi_index(tuple(codes[list(node.parents)]), node.probabilities.shape[:-1]) if node.parents else 0
        )
        bounds = np.cumsum(node.probabilities.reshape(-1, len(node.levels)), axis=1)
        draws = np.random.default_rng([seed, 1, number]).random(n_rows) * bounds[row, -1]
        for bound in bounds.T[:-1]:
            codes[number] += draws >= bound[row]
    return codes


def sample_gaussian(model: Sequence[GaussianNode], order: list[int], n_rows: int, seed: int) -> Floats:
    values = np.zeros((len(model), n_rows))
    for number in order:
        node = model[number]
        values[number] = np.random.default_rng([seed, 1, number]).normal(node.mean(values), node.sd)
    return values
