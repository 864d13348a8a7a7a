"""Pearson's X², and the tests with adjusted degrees of freedom: what no device changes.

They share G²'s tables and its fixed point. Each cell's share of X² / 2 is rounded on its own, so sums stay exact.
"""

from abc import abstractmethod

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends import chi_square
from gpubn.backends.g2 import G2Test
from gpubn.backends.interface import Tests
from gpubn.errors import InputError

ROWS_PER_CELL = 5  # with fewer, an adjusted test finds nothing


class CellTest(G2Test):
    """Set `pearson` and `adjusted` before `G2Test.__init__` runs."""

    pearson: bool
    adjusted: bool

    def largest_statistic(self, most_levels: int) -> float:
        largest = self.n_rows * (most_levels - 1.0) if self.pearson else super().largest_statistic(most_levels)
        if largest > 2**28 and not self.adjusted:  # its tables could outgrow the kernels' 32-bit indexes
            raise InputError(f"x2 is limited to rows x (levels - 1) <= {2**28:,}. Use g2 or x2-adf.")
        return largest

    def useful_dfs(self, most_levels: int) -> tuple[int, Ints]:
        if not self.adjusted:
            return super().useful_dfs(most_levels)
        largest = max(self.n_rows // ROWS_PER_CELL, 1)
        return largest, np.arange(1, largest + 1)

    @abstractmethod
    def statistics_and_dfs(self, tests: Tests) -> tuple[Ints, Ints]:
        """Half the statistic times `scale`, and df. Both are 0 where nothing was counted."""

    def log_p(self, tests: Tests) -> Floats:
        self.tests_run += len(tests.x)
        statistics, dfs = self.statistics_and_dfs(tests)
        return chi_square.log_tail(statistics * (2 / self.scale), dfs.astype(np.float64))
