"""What the module learners and their back ends pass to each other."""

from typing import NamedTuple, Self

from gpubn.arrays import Array, Bools, Floats, Ints

COUNT, SUM, SQUARES, SCORE = range(4)  # the rows of an array of blocks
N_BINS = 8  # per regulator, for the coarse bound


class Prior(NamedTuple):
    """The normal-gamma prior of a block. Its mean is 0: callers subtract any other from the data."""

    lambda_: float = 0.1
    alpha: float = 0.1
    beta: float = 0.1


class Coclustering(NamedTuple):
    """Clusters of genes, each with its own groups of observations. Both are numbered from 0, without gaps."""

    cluster_of: Ints  # int32 [gene]
    group_of: Ints  # int32 [cluster, observation]


class Nodes(NamedTuple):
    """Nodes of regression trees. The left child holds `observations[first:middle]`, the right one the rest to `end`."""

    observations: Ints  # int32: every tree's observations, from its leftmost leaf to its rightmost
    first: Ints  # int64, as are the next two
    middle: Ints
    end: Ints

    def take(self, nodes: Array | slice) -> Self:
        return type(self)(self.observations, self.first[nodes], self.middle[nodes], self.end[nodes])

    @property
    def sizes(self) -> Ints:
        return self.end - self.first


class Leaves(NamedTuple):
    """Nodes that may be split."""

    sums: Floats  # [module, count or sum or squares, observation]
    module: Ints  # [leaf], int64
    holds: Bools  # [leaf, observation]


class SplitValues(NamedTuple):
    """The distinct candidates of some (node, regulator) pairs."""

    start: Ints  # [pair], then the total
    value: Floats
    sign: Floats  # +1 if high values go right
    repeats: Ints  # the observations with that value, each of which is a candidate
