"""Pearson's X², the tests with adjusted degrees of freedom, and the gain in BDeu: what no device changes.

They share G²'s tables and its fixed point. Each cell's share is rounded on its own, so sums stay exact.
"""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Ints
from gpubn.backends.g2 import G2Test
from gpubn.errors import InputError

ROWS_PER_CELL = 5  # with fewer, an adjusted test finds nothing


class Form(NamedTuple):
    pearson: bool = False
    adjusted: bool = False
    prior_weight: float = 0.0  # if positive, the statistic is what BDeu gains when the candidate becomes a parent


class CellTest(G2Test):
    """Set `form` before `G2Test.__init__` runs."""

    form: Form

    def largest_statistic(self, most_levels: int) -> float:
        if not self.form.pearson:
            return super().largest_statistic(most_levels)
        if self.n_rows * (most_levels - 1) > 2**28 and not self.form.adjusted:  # tables could outgrow 32-bit indexes
            raise InputError(f"x2 is limited to rows x (levels - 1) <= {2**28:,}. Use g2 or x2-adf.")
        return self.n_rows * (most_levels - 1.0)

    def useful_dfs(self, most_levels: int) -> tuple[int, Ints]:
        if not self.form.adjusted:
            return super().useful_dfs(most_levels)
        largest = max(self.n_rows // ROWS_PER_CELL, 1)
        return largest, np.arange(1, largest + 1)

    def df_classes(self) -> Ints:
        return np.arange(self.n_variables) if self.form.adjusted else self.levels
