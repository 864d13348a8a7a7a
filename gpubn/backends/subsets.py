"""The numbering of a pool's subsets: by size, then colexicographically, so that early ones use only its head."""

import functools

import numpy as np

from gpubn.arrays import Ints

MAX_SET_SIZE = 40  # no test has power given 2**40 strata, so a search ends before it reaches this size
COUNTLESS = 2**56  # counts stop here, far past what any search can finish, so that their sums fit in 64 bits


@functools.cache
def _binomials(width: int) -> Ints:
    table = np.zeros((MAX_SET_SIZE + 1, width), np.int64)
    table[0] = 1
    for size in range(1, MAX_SET_SIZE + 1):
        exact = np.cumsum(table[size - 1, :-1], dtype=np.float64) < COUNTLESS
        table[size, 1:] = np.where(exact, np.cumsum(table[size - 1, :-1]), COUNTLESS)
    return table


def binomials(largest_pool: int) -> Ints:
    """C(n, k) at [k, n], for n at least up to this."""
    return _binomials(1 << max(largest_pool.bit_length(), 8))


def count_subsets(pool_sizes: Ints, largest: int | None) -> Ints:
    """How many subsets of at most `largest` members each pool has: also the number of the first larger one."""
    largest_pool = int(pool_sizes.max(initial=0))
    n_sizes = min(MAX_SET_SIZE if largest is None else largest, MAX_SET_SIZE, largest_pool) + 1
    return binomials(largest_pool)[:n_sizes, pool_sizes].sum(0)


def subset_sizes(pool_sizes: Ints, numbers: Ints) -> tuple[Ints, Ints]:
    """The size of the subset with each number, and its rank among the subsets of that size."""
    sizes, ranks = np.zeros(len(numbers), np.int64), numbers.astype(np.int64)
    for size, counts in enumerate(binomials(int(pool_sizes.max())) if ranks.any() else ()):
        larger = (sizes == size) & (ranks >= counts[pool_sizes]) & (size < pool_sizes)
        if not larger.any():
            break
        ranks -= np.where(larger, counts[pool_sizes], 0)
        sizes += larger
    return sizes, ranks
