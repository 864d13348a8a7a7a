"""The part of the G² test that no device changes: its integer arithmetic, thresholds and p-values.

Half of G² is sum f(N_xyz) - sum f(N_xz) - sum f(N_yz) + sum f(N_z) with f(k) = k ln k. Kernels take f from one
fixed-point table, so the statistic is the same integer on any device and in any order of summation.
"""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from gpubn.arrays import MISSING, Codes, Floats, Ints, Lists, offsets
from gpubn.backends import chi_square
from gpubn.backends.interface import UNSEEN, Lowest, Search
from gpubn.backends.logarithms import log_table

ZERO_PLANE, ONES_PLANE = 0, 1
MAX_PACKED_LEVELS = 32  # above this, bit planes cost more time and memory than counting row by row


def fixed_point_scale(n_rows: int, largest_statistic: float = 0.0) -> int:
    """2**36 up to 4 million rows; beyond, the largest power of two at which every sum leaves a bit to spare."""
    return 2 ** min(36, int(62 - math.log2(max(n_rows * math.log(max(n_rows, 1)), largest_statistic / 2, 1))))


def xlogx_table(n_rows: int, scale: int) -> Ints:
    """f(k) for k up to `n_rows` (at least 64), in fixed point. Exact independence gives exactly 0."""
    size = max(n_rows, 64) + 1
    return np.arange(size) * log_table(size, scale)


def largest_useful_df(largest_statistic: float) -> int:
    """Past this df, even the largest statistic that the rows allow has p = 1 to double precision.

    Such tests need no counting, which keeps every table within a small multiple of the number of rows.
    """
    return int(
        (7 + math.sqrt(49 + largest_statistic)) ** 2
    )  # P(chi2 <= df - 2 sqrt(49 df)) <= e^-49 (Laurent and Massart)


def possible_dfs(levels: Ints, largest: int) -> Ints:
    """Every (r_x - 1)(r_y - 1) prod r_z up to `largest`, ascending."""
    distinct = np.unique(levels[levels > 1]).astype(np.int64)
    dfs = np.unique(np.outer(distinct - 1, distinct - 1))
    dfs = dfs[dfs <= largest]
    for factor in distinct.tolist():
        while factor <= largest:
            dfs = np.union1d(dfs, dfs[dfs <= largest // factor] * factor)
            factor *= factor
    return dfs


class G2Test:
    """A table of level codes, shape (variables, rows), with the look-up tables that every G² kernel needs."""

    lowest_integers: Callable[[Search, Lists], Ints]  # the device's

    def __init__(self, codes: Codes, levels: Ints, alpha: float) -> None:
        self.n_variables, self.n_rows = codes.shape
        self.levels = levels.astype(np.int32)
        self.log_alpha = math.log(alpha)
        self.tests_run = 0
        most_levels = int(levels.max(initial=2))
        self.scale = fixed_point_scale(self.n_rows, self.largest_statistic(most_levels))
        self.xlogx = xlogx_table(self.n_rows, self.scale)
        self.largest_df, dfs = self.useful_dfs(most_levels)
        critical = np.ceil(chi_square.critical_values(dfs.astype(np.float64), alpha) / 2 * self.scale)
        # A pair is dependent from `critical` upwards. The last entry serves every larger df.
        self.dfs = np.append(dfs, self.largest_df + 1)
        self.critical = np.append(np.clip(critical, 1, 2**62).astype(np.int64), 2**62)
        # A candidate that is also in the set is counted like any other, so a table can have one dimension more.
        self.largest_table = min(4 * self.largest_df, most_levels ** min(self.n_variables + 1, 40))

        # After the two constant planes, a variable has one per level, and one for "is present" if it has gaps.
        self.incomplete = codes.max(axis=1, initial=0) == MISSING
        n_planes = np.where(levels <= MAX_PACKED_LEVELS, levels + self.incomplete, 0)
        self.first_plane = 2 + offsets(n_planes)
        self.has_unpacked = not n_planes.all()
        self.typical_levels = float(np.sqrt((levels**2.0).mean())) if len(levels) else 2.0  # wide ones cost most

    def largest_statistic(self, most_levels: int) -> float:
        return 2 * self.n_rows * math.log(most_levels)

    def useful_dfs(self, most_levels: int) -> tuple[int, Ints]:
        """The largest df at which counting is worth while, and all that can occur up to it."""
        largest = largest_useful_df(self.largest_statistic(most_levels))
        return largest, possible_dfs(self.levels, largest)

    def df_classes(self) -> Ints:
        return self.levels

    def for_blankets(self) -> Self:
        return self

    def lowest(self, search: Search, candidates: Lists) -> Lowest:
        statistic, df = self.lowest_integers(search, candidates)
        df[df > self.largest_df] = 0
        return Lowest(np.where(statistic < UNSEEN, statistic * (df > 0) / self.scale, np.inf), df)

    def log_p(self, found: Lowest) -> Floats:
        decided = found.statistic < np.inf
        log_p = chi_square.log_tail(np.where(decided, 2 * found.statistic, 0), found.df.astype(np.float64))
        return np.where(decided, log_p, -np.inf)

    def typical_cells(self, set_sizes: Ints) -> Floats:
        """About how many cells a target and a conditioning set have; for estimates of time."""
        return np.minimum(self.typical_levels ** np.minimum(set_sizes + 1.0, 40), self.largest_df)

    def expected_strata(self, search: Search, item: Ints, n_chosen: Ints) -> Floats:
        """About how many strata the sets of some items have, given their numbers of free members."""
        log_strata = n_chosen * math.log(self.typical_levels)
        if search.n_fixed.any():
            before = np.concatenate([[0], np.cumsum(np.log(self.levels)[search.pools.members])])
            end = search.pools.start[search.pool[item] + 1]
            log_strata += before[end] - before[end - search.n_fixed[item]]
        return np.rint(np.exp(np.minimum(log_strata, math.log(self.largest_df))))
