"""The numbering of a pool's subsets: by size, then colexicographically, so that early ones use only its head."""

import functools

import numpy as np

from gpubn.arrays import Ints

MAX_SET_SIZE = 40  # no test has power given 2**40 strata, so a search ends before it reaches this size
COUNTLESS = 2**56  # counts stop here, far past what any search can finish, so that their sums fit in 64 bits


@functools.lru_cache(maxsize=4)
def binomials(n_variables: int) -> Ints:
    """C(n, k) at [k, n], for pools drawn from this many variables."""
    table = np.zeros((MAX_SET_SIZE + 1, n_variables + 1), np.int64)
    table[0] = 1
    for size in range(1, MAX_SET_SIZE + 1):
        exact = np.cumsum(table[size - 1, :-1], dtype=np.float64) < COUNTLESS
        table[size, 1:] = np.where(exact, np.cumsum(table[size - 1, :-1]), COUNTLESS)
    return table


def count_subsets(n_variables: int, pool_sizes: Ints, largest: int | None) -> Ints:
    """How many subsets of at most `largest` members each pool has: also the number of the first larger one."""
    n_sizes = min(MAX_SET_SIZE if largest is None else largest, MAX_SET_SIZE, int(pool_sizes.max(initial=0))) + 1
    return binomials(n_variables)[:n_sizes, pool_sizes].sum(0)


def subset_sizes(n_variables: int, pool_sizes: Ints, numbers: Ints) -> tuple[Ints, Ints]:
    """The size of the subset with each number, and its rank among the subsets of that size."""
    sizes, ranks = np.zeros(len(numbers), np.int64), numbers.astype(np.int64)
    for size, counts in enumerate(binomials(n_variables)):
        larger = (sizes == size) & (ranks >= counts[pool_sizes]) & (size < pool_sizes)
        if not larger.any():
            break
        ranks -= np.where(larger, counts[pool_sizes], 0)
        sizes += larger
    return sizes, ranks


def subset_positions(n_variables: int, size: int, ranks: Ints) -> Ints:
    """The positions in the pool, shape (subsets, size), of the subsets of one size that have these ranks."""
    table = binomials(n_variables)
    positions = np.empty((len(ranks), size), np.int64)
    for k in range(size, 0, -1):
        positions[:, k - 1] = np.searchsorted(table[k], ranks, side="right") - 1
        ranks = ranks - table[k, positions[:, k - 1]]
    return positions
