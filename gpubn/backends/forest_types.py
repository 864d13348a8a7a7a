"""What the random forest and its kernels pass to each other."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gpubn.arrays import Floats, Ints, Lists

LEAF = IN_BAG = -1


class Training(NamedTuple):
    """Samples past the matrix's own are synthetic."""

    label: Ints  # [sample]
    n_classes: int
    strata: Lists  # the samples of each
    n_draws: Ints  # [stratum]
    replace: bool
    mtry: int
    node_size: int


class Trees(NamedTuple):
    """Each tree's nodes lie together, the root first."""

    size: Ints  # [tree]
    gene: Ints  # [node], as are the rest; or LEAF
    threshold: Floats  # values up to it go left
    target: Ints  # the left child within the tree, which the right one follows; or a leaf's class
    gini: Floats  # the decrease


class Growth(NamedTuple):
    trees: Trees
    leaf: Ints  # [tree, sample]: within the tree, or IN_BAG
    lost: Ints  # [node, class]: right answers lost by shuffling its gene, at the gene's first node in the tree

    @classmethod
    def empty(cls, n_trees: int, n_samples: int, n_classes: int) -> Self:
        room = 2 * n_samples * n_trees
        nodes = (np.zeros(room, kind) for kind in (np.int32, np.float64, np.int32, np.float64))
        trees = Trees._make([np.zeros(n_trees, np.int64), *nodes])
        return cls(trees, np.full((n_trees, n_samples), IN_BAG, np.int32), np.zeros((room, n_classes), np.int32))

    def cut(self, n_nodes: int) -> Self:
        trees = Trees._make([self.trees.size, *(field[:n_nodes].copy() for field in self.trees[1:])])
        return type(self)(trees, self.leaf, self.lost[:n_nodes].copy())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        trees, leaves, losses = zip(*parts, strict=True)
        joined = Trees(*map(np.concatenate, zip(*trees, strict=True)))
        return cls(joined, np.concatenate(leaves), np.concatenate(losses))
