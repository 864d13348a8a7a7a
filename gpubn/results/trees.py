"""Regression trees and their splits, in flat arrays."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from gpubn.arrays import Bools, Floats, Ints

WEIGHTED, UNIFORM = range(2)


class Forest(NamedTuple):
    """A node holds `order[tree, first:end]`, and its left child those before `middle`. A leaf has middle = end.

    Nodes are listed by tree, parents before children, and left before right.
    """

    module: Ints  # [tree]
    order: Ints  # [tree, position]: an observation
    tree: Ints  # [node], as are the rest
    first: Ints
    middle: Ints
    end: Ints
    score: Floats

    def without_subtrees(self, nodes: Ints) -> tuple[Self, Bools]:
        """Make leaves of some nodes. Also returns which nodes remain."""
        kept, middle = np.ones(len(self.tree), np.bool_), self.middle.copy()
        middle[nodes] = self.end[nodes]
        starts = self.tree * self.order.shape[1] + self.first  # ascending, in this order of nodes
        for node, after in zip(
            nodes, np.searchsorted(starts, starts[nodes] + (self.end - self.first)[nodes]), strict=True
        ):
            kept[node + 1 : after] = False
        ranges = self.first[kept], middle[kept], self.end[kept]
        return type(self)(self.module, self.order, self.tree[kept], *ranges, self.score[kept]), kept

    def walk(self, tree: int) -> Iterator[tuple[int, int]]:
        """Each node of a tree, with its depth."""
        depths = [0]
        for node in range(*np.searchsorted(self.tree, [tree, tree + 1])):
            depth = depths.pop()
            yield node, depth
            depths += [depth + 1] * 2 * bool(self.middle[node] < self.end[node])


class Splits(NamedTuple):
    """The draws at a forest's inner nodes, each of shape (inner nodes, weighted or uniform, draws)."""

    regulator: Ints
    value: Floats
    score: Floats
