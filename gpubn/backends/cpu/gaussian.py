"""Tests of a partial correlation on all cores. kernels/gaussian.cu is the twin of the kernels."""

import math
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from gpubn.arrays import Bools, Floats, Ints
from gpubn.backends.cpu.arithmetic import log
from gpubn.backends.cpu.jit import inline, kernel
from gpubn.backends.cpu.lanes import bits_of, lowest_bit
from gpubn.backends.cpu.layout import aligned
from gpubn.backends.cpu.rough import CEILING
from gpubn.backends.cpu.searching import CYCLE, CpuSearches, Items, Kernel, search_with
from gpubn.backends.cpu.slots import NEVER, Listed, Pairs, Ranking, padded
from gpubn.backends.gaussian import COLLINEAR, LARGEST_SQUARE, NEVER_DEPENDENT, UNDECIDED, GaussianTest
from gpubn.backends.interface import Search
from gpubn.backends.subsets import MAX_SET_SIZE

CHUNK = 128  # candidates at a time, so that their rows stay in the first cache


class Data(NamedTuple):
    products: Floats  # [variable, variable]
    filled: Floats  # [variable, row]
    incomplete: Bools
    absent: Ints  # [variable, word]
    critical: Floats
    lost_df: int
    fisher: bool
    undecided_passes: bool


class Scratch(NamedTuple):
    """The slots, as in `layout.Scratch`, and room for the algebra."""

    who: Ints
    word_at: Ints
    statistic: Ints
    critical: Ints
    lowest: Ints
    df: Floats
    weakest: Floats
    given: Ints
    positions: Ints
    squares: Floats  # [slot]
    factor: Floats  # [member, member]: of the set, and of x below it
    moments: Floats  # the same for a single test, with y too
    solved: Floats  # [member, candidate of a chunk]


@inline
def _factor(matrix: Floats, size: int, n: int) -> None:
    """Cholesky in the lower triangle of n rows, through `size` columns; what is left are the residual products.

    The diagonal gets the inverse of each pivot, or 0 for a member that the earlier ones determine, which skips it.
    """
    for i in range(n):
        for j in range(i + 1):
            value = matrix[i, j]
            for k in range(min(j, size)):
                value -= matrix[i, k] * matrix[j, k]
            if j == i and j < size:
                value = 1 / math.sqrt(value) if value > COLLINEAR else 0.0
            matrix[i, j] = value * matrix[j, j] if j < min(i, size) else value


@inline
def _square(covariance: float, x_variance: float, y_variance: float) -> float:
    square = covariance * covariance / (x_variance * y_variance)
    square = square if square < LARGEST_SQUARE else LARGEST_SQUARE
    return square if (x_variance > COLLINEAR) & (y_variance > COLLINEAR) else UNDECIDED


@inline
def _single(data: Data, scratch: Scratch, size: int) -> tuple[float, int]:
    """The square and df for the two variables after the set in `scratch.given`, on the rows that have them all."""
    variables, moments, n, n_rows = scratch.given, scratch.moments, size + 2, data.filled.shape[1]
    sums, cells = moments[n], moments[n + 1]
    for i in range(n):
        sums[i] = 0.0
        for j in range(i + 1):
            moments[i, j] = data.products[variables[j], variables[i]]
    for word in range(data.absent.shape[1]):
        dropped = 0
        for i in range(n):
            dropped |= data.absent[variables[i], word]
        while dropped:
            row = np.uint64(64 * word + lowest_bit(dropped))
            dropped, n_rows = dropped & (dropped - 1), n_rows - 1
            for i in range(n):
                cells[i] = data.filled[np.uint64(variables[i]), row]
                sums[i] += cells[i]
                for j in range(i + 1):
                    moments[i, j] -= cells[i] * cells[j]
    share = 1 / max(n_rows, 1)
    for i in range(n):
        for j in range(i + 1):
            moments[i, j] -= sums[i] * sums[j] * share
    _factor(moments, size, n)
    return _square(
        moments[size + 1, size], moments[size, size], moments[size + 1, size + 1]
    ), n_rows - size - data.lost_df


@inline
def _share_factor(data: Data, scratch: Scratch, size: int, n_slots: int) -> None:
    """Squares for all slots from one factorisation, as if nothing were missing. `given` ends with x."""
    variables, factor, solved = scratch.given, scratch.factor, scratch.solved
    for i in range(size + 1):
        for j in range(i + 1):
            factor[i, j] = data.products[variables[j], variables[i]]
    _factor(factor, size, size + 1)
    for first in range(0, n_slots, CHUNK):
        n, who, squares, left = (
            min(CHUNK, n_slots - first),
            scratch.who[first:],
            scratch.squares[first:],
            solved[size + 1],
        )
        for s in range(n):
            left[s] = 1.0
        for i in range(size + 1):
            row, products = solved[i], data.products[variables[i]]
            for s in range(n):
                row[s] = products[np.uint64(max(who[s], 0))]
            for j in range(i):
                earlier, weight = solved[j], factor[i, j]
                for s in range(n):
                    row[s] -= weight * earlier[s]
            pivot = factor[i, i]
            if i < size:
                for s in range(n):
                    row[s] *= pivot
                    left[s] -= row[s] * row[s]
            else:
                for s in range(n):
                    squares[s] = _square(row[s], pivot, left[s])


@inline
def _rough_log_p(square: float, df: float, fisher: bool) -> float:
    """The density's leading term, and Sampford's bound for its ratio to the tail."""
    root, rest = math.sqrt(square), log(1 - square)
    if fisher:
        z = (log(1 + root) - 0.5 * rest) * math.sqrt(df)
        return min(-0.5 * z * z - log(0.31333 * (3 * z + math.sqrt(z * z + 8))), CEILING)
    ratio = 3 * root + math.sqrt(square + 8 * (1 - square) / (df + 2))
    return min(0.5 * df * rest - log(0.31333 * math.sqrt(df + 0.55) * ratio), CEILING)


@inline
def _judge(data: Data, scratch: Scratch, x: int, size: int, n_slots: int, moved: bool, ranked: bool) -> None:
    who, squares, dfs, complete = scratch.who, scratch.squares, scratch.df, True
    scratch.given[size] = x
    for i in range(size + 1):
        complete &= not data.incomplete[scratch.given[i]]
    if complete:
        _share_factor(data, scratch, size, n_slots)
    df = data.filled.shape[1] - size - data.lost_df
    critical = bits_of(data.critical[max(df, 0)])  # positive floats order as their bits do
    for slot in range(n_slots):
        dfs[slot], scratch.critical[slot] = df, critical if who[slot] >= 0 else NEVER
    for slot in range(n_slots if data.absent.shape[1] else 0):
        if who[slot] >= 0 and (data.incomplete[who[slot]] or not complete):
            scratch.given[size + 1] = who[slot]
            squares[slot], df = _single(data, scratch, size)
            dfs[slot], scratch.critical[slot] = df, bits_of(data.critical[max(df, 0)])
    undecided = 0.5 * (1 + NEVER_DEPENDENT) if data.undecided_passes else 0.0  # passes any test that has a df
    for slot in range(n_slots):
        scratch.statistic[slot] = bits_of(squares[slot] if squares[slot] >= 0 else undecided)
    weakest, fisher = scratch.weakest, data.fisher
    for slot in range(n_slots if ranked else 0):
        rough = _rough_log_p(squares[slot], dfs[slot], fisher)
        weakest[slot] = rough if (squares[slot] >= 0) & (rough > weakest[slot]) else weakest[slot]


_search = search_with(_judge)


@kernel
def _search_items(
    data: Data, scratch: Scratch, items: Items, pairs: Pairs, listed: Listed, ranking: Ranking, first: int, end: int
) -> int:
    return _search(data, scratch, items, pairs, listed, ranking, first, end)


class CpuGaussian(GaussianTest, CpuSearches):
    def __init__(self, values: Floats, alpha: float, fisher: bool, n_threads: int) -> None:
        super().__init__(values, alpha, fisher)
        self.start_threads(n_threads)
        with threadpool_limits(n_threads):
            self._products = self.filled @ self.filled.T

    def _arguments(self, size: int) -> tuple[Data, Scratch]:
        """With this thread's room for sets up to a size."""
        if not hasattr(self._per_thread, "scratch") or len(self._per_thread.scratch.factor) < size + 4:
            room, n_slots = 2 * size + 4, padded(self.n_variables)
            who, word_at, statistic, critical, lowest = (aligned(n_slots) for _ in range(5))
            df, weakest, squares = np.zeros((3, n_slots))
            sets = aligned(room), aligned(MAX_SET_SIZE + 2)
            algebra = squares, np.zeros((room, room)), np.zeros((room, room)), np.zeros((room, CHUNK))
            self._per_thread.scratch = Scratch(who, word_at, statistic, critical, lowest, df, weakest, *sets, *algebra)
        table = self._products, self.filled, self.incomplete, self.absent.view(np.int64)
        return Data(*table, self.critical, self.lost_df, self.fisher, self.undecided_passes), self._per_thread.scratch

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        sizes = search.n_fixed + search.most_chosen
        factoring = 100 + (sizes + 2.0) ** 3 * (0.5 + self.mean_absent)
        per_test = factoring if self.mean_absent else 6 + sizes * (2 + sizes / 8)
        return ((search.end - search.first) * (factoring + n_candidates * per_test) + 500) * CYCLE

    def _kernel_for(self, search: Search, n_candidates: Ints) -> Kernel:
        size = int((search.n_fixed + search.most_chosen).max(initial=0))
        return lambda *work: _search_items(*self._arguments(size), *work)
