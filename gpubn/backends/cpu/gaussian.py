"""Tests of a partial correlation on all cores."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from gpubn.arrays import Floats, Ints, offsets
from gpubn.backends.cpu import correlations
from gpubn.backends.cpu.arithmetic import log
from gpubn.backends.cpu.correlations import Data, Scratch
from gpubn.backends.cpu.jit import inline, kernel
from gpubn.backends.cpu.lanes import ALL_LANES, WIDTH, bits_of, choose, gather, less, load, prefetch, splat, store
from gpubn.backends.cpu.layout import aligned
from gpubn.backends.cpu.rough import CEILING
from gpubn.backends.cpu.searching import CYCLE, CpuSearches, Items, Kernel, search_with
from gpubn.backends.cpu.slots import NEVER, Listed, Pairs, Ranking, padded
from gpubn.backends.gaussian import NEVER_DEPENDENT, UNDECIDED, GaussianTest
from gpubn.backends.interface import UNSEEN, Search
from gpubn.backends.subsets import MAX_SET_SIZE

ROUNDING = 1e-5  # far more than a residual can be off, even given a nearly collinear set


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
def _want(data: Data, scratch: Scratch, size: int, n_slots: int, bound: float) -> None:
    """A candidate needs no test if it alone leaves less of x unexplained than the bound."""
    x, newest = scratch.given[size], scratch.given[max(size - 1, 0)] * len(data.products)
    for first in range(0, n_slots, WIDTH):
        who = load(scratch.who, first)
        spared = less(who, splat(0)) | less(load(scratch.alone, first), splat(bound))
        store(scratch.wanted, first, choose(spared, splat(x), who))
        for slot in range(np.uint64(first), np.uint64(first + WIDTH * (spared != ALL_LANES))):
            prefetch(data.products, newest + scratch.wanted[slot])  # a loop of only these overlaps the most misses


@inline
def _set_squares(data: Data, scratch: Scratch, size: int, n_slots: int, exact: bool) -> None:
    """Fill the slots' squares, df and critical values. A complete test rounds the same way in any block.

    Unless `exact`, a candidate that is sure to pass gets `UNDECIDED`. A set and y leave no more of x than y alone.
    """
    df, n_dropped, x = data.filled.shape[1] - size - data.lost_df, 0, splat(scratch.given[size])
    if data.absent.shape[1]:
        n_dropped = correlations.drop_rows(data, scratch, size)
    if not n_dropped:
        correlations.factor_set(data, scratch, size)
    may_spare = data.undecided_passes and not (exact or n_dropped)
    bound = scratch.factor[size, size] * (1 - data.critical[max(df, 0)]) - ROUNDING if may_spare else -np.inf
    _want(data, scratch, size, n_slots, bound)
    for first in range(0, n_slots, WIDTH):
        who, critical = load(scratch.wanted, first), splat(bits_of(data.critical[max(df, 0)]))
        tested, gapped = less(who, x) | less(x, who), ALL_LANES if n_dropped else 0
        if data.absent.shape[1] and not gapped:
            gapped = less(gather(data.first_gap, 0, who), gather(data.first_gap, 1, who))
        squares = splat(UNDECIDED)
        if gapped:
            correlations.incomplete_squares(data, scratch, size, first, n_dropped)
            for slot in range(np.uint64(first), np.uint64(first + WIDTH)):
                scratch.critical[slot] = bits_of(data.critical[np.uint64(max(int(scratch.df[slot]), 0))])
            critical, squares = load(scratch.critical, first), load(scratch.squares, first)
        else:
            store(scratch.df, first, splat(float(df)))
        if tested & ~gapped:
            squares = choose(gapped, squares, correlations.complete_squares(data, scratch, size, who))
        store(scratch.squares, first, choose(tested, squares, splat(UNDECIDED)))
        store(scratch.critical, first, choose(less(load(scratch.who, first), splat(0)), splat(NEVER), critical))
    correlations.restore_rows(scratch, n_dropped)


@inline
def _judge(
    data: Data, scratch: Scratch, x: int, size: int, n_slots: int, moved: bool, ranked: bool, exact: bool
) -> None:
    """Positive floats order as their bits do, so those serve as statistics."""
    squares, dfs, weakest, scratch.given[size] = scratch.squares, scratch.df, scratch.weakest, x
    undecided = splat(0.5 * (1 + NEVER_DEPENDENT) if data.undecided_passes else 0.0)  # passes any test that has a df
    last_df = dfs[0]
    for slot in range(n_slots if moved and not exact else 0):
        y = max(scratch.who[slot], 0)
        scratch.alone[slot] = 1 - data.products[x, y] ** 2 if data.first_gap[y] == data.first_gap[y + 1] else 1
    _set_squares(data, scratch, size, n_slots, exact)
    other_dfs, lower = ranked and (moved or dfs[0] != last_df or data.absent.shape[1] > 0), 0
    for first in range(0, n_slots, WIDTH):
        found = load(squares, first)
        store(scratch.statistic, first, choose(less(found, splat(0.0)), undecided, found))
        if other_dfs:
            store(scratch.lowest, first, splat(UNSEEN))
        lower |= less(load(scratch.statistic, first), load(scratch.lowest, first))
    for slot in range(n_slots if ranked and lower else 0):  # at equal df, only a lower square has a larger p
        rough = _rough_log_p(squares[slot], dfs[slot], data.fisher)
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
        absent = np.unpackbits(self.absent.view(np.uint8), axis=1, bitorder="little")
        self._gaps = offsets(absent.sum(1)), np.append(np.nonzero(absent)[1], 0)

    def _arguments(self, size: int) -> tuple[Data, Scratch]:
        """With this thread's room for sets up to a size."""
        if not hasattr(self._per_thread, "scratch") or len(self._per_thread.scratch.factor) < size + 4:
            self._per_thread.scratch = self._new_scratch(2 * size + 4)
        table = self._products, self.filled, self.absent.view(np.int64), *self._gaps
        return Data(*table, self.critical, self.lost_df, self.fisher, self.undecided_passes), self._per_thread.scratch

    def _new_scratch(self, n_members: int) -> Scratch:
        n_slots, n_gapped_rows = padded(self.n_variables), self.n_rows if self.mean_absent else 0
        return Scratch._make(
            [
                *(aligned(n_slots) for _ in range(5)),
                *(aligned(n_slots).view(np.float64) for _ in range(2)),
                aligned(n_members),
                aligned(MAX_SET_SIZE + 2),
                *(aligned(n_slots).view(np.float64) for _ in range(2)),
                aligned(n_slots),
                np.full(n_members, -1),
                *np.zeros((2, n_members, n_members)),
                aligned(n_gapped_rows),
                np.ones(n_gapped_rows),
                aligned(n_members * (n_members + 1) // 2 * WIDTH).view(np.float64),
            ]
        )

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        sizes = search.n_fixed + search.most_chosen + 2.0
        per_block = sizes * (10 + sizes) + self.mean_absent * sizes * (30 + 3 * sizes)
        return ((search.end - search.first) * (30 * sizes + (n_candidates / WIDTH + 1) * per_block) + 500) * CYCLE

    def _kernel_for(self, search: Search, n_candidates: Ints) -> Kernel:
        size = int((search.n_fixed + search.most_chosen).max(initial=0))
        return lambda *work: _search_items(*self._arguments(size), *work)
