"""Tests of a partial correlation: what no device changes.

Kernels return its square. Columns have mean 0 and length 1 over their present values, and missing values are 0, so
one matrix of products serves all tests: a test with missing values subtracts the rows that it drops.
"""

import copy
import math
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import special

from gpubn.arrays import Bits, Bools, Floats, Ints, Lists, pack_bits
from gpubn.backends.interface import UNSEEN, Lowest, Search

COLLINEAR = 1e-10  # a variable with less than this share of its variance left is determined by the others
UNDECIDED = -1.0  # in place of a square, when the set determines x or y
LARGEST_SQUARE = 1 - 2.0**-53  # so that every log p is finite
NEVER_DEPENDENT = 2.0
_UNDERFLOW, _FRACTION_DEPTH = 1e-280, 40


def log_p_of_t(squares: Floats, df: Floats) -> Floats:
    """Two-sided, and from the incomplete beta function's continued fraction where p underflows."""
    p = 2 * special.stdtr(df, -np.sqrt(df * squares / (1 - squares)))
    log_p, far = np.log(np.maximum(p, _UNDERFLOW)), p < _UNDERFLOW
    a, x, fraction = df[far] / 2, 1 - squares[far], np.ones(far.sum())
    for k in range(_FRACTION_DEPTH if far.any() else -1, -1, -1):
        fraction = 1 - (a + k) * (a + k + 0.5) * x / ((a + 2 * k) * (a + 2 * k + 1)) / fraction
        fraction = 1 + k * (0.5 - k) * x / ((a + 2 * k - 1) * (a + 2 * k)) / fraction if k else fraction
    log_p[far] = a * np.log1p(-squares[far]) + np.log(squares[far]) / 2 - np.log(a * fraction) - special.betaln(a, 0.5)
    return log_p


def log_p_of_z(squares: Floats, df: Floats) -> Floats:
    inverse_tanh = np.log1p(np.sqrt(squares)) - np.log1p(-squares) / 2
    return np.minimum(math.log(2) + special.log_ndtr(-inverse_tanh * np.sqrt(df)), 0)


class GaussianTest:
    """`values` has shape (variables, rows), with NaN for missing, and is scaled as the module says."""

    lowest_integers: Callable[[Search, Lists], Ints]  # the device's; positive floats order as their bits do

    def __init__(self, values: Floats, alpha: float, fisher: bool) -> None:
        self.n_variables, self.n_rows = values.shape
        self.fisher, self.lost_df = fisher, 3 if fisher else 2
        self.undecided_passes = True
        self._tally = [0]  # shared with the copy that `for_blankets` makes
        self.incomplete: Bools = np.isnan(values.sum(1))
        absent = np.isnan(values if self.incomplete.any() else values[:, :0])
        self.absent: Bits = pack_bits(absent)
        self.mean_absent = float(np.bitwise_count(self.absent).sum() / max(self.n_variables, 1))  # for cost estimates
        self.filled = np.where(absent, 0.0, values) if self.incomplete.any() else values
        self._set_alpha(alpha)

    @property
    def tests_run(self) -> int:
        return self._tally[0]

    @tests_run.setter
    def tests_run(self, count: int) -> None:
        self._tally[0] = count

    def _set_alpha(self, alpha: float) -> None:
        """A pair is dependent from `critical[df]` upwards."""
        self.log_alpha = math.log(alpha)
        lowest = 1 if self.incomplete.any() else max(self.n_rows - self.n_variables - 3, 1)
        df = np.arange(lowest, self.n_rows + 1.0)
        t = (special.ndtri(alpha / 2) if self.fisher else special.stdtrit(df, alpha / 2)) / np.sqrt(df)
        self.critical = np.full(self.n_rows + 1, NEVER_DEPENDENT)
        self.critical[lowest:] = np.tanh(t) ** 2 if self.fisher else t * t / (1 + t * t)

    def for_blankets(self) -> Self:
        """This test never loses power, so without a stricter level a blanket would grow as large as the rows allow."""
        stricter = copy.copy(self)
        stricter.undecided_passes = False
        stricter._set_alpha(math.exp(self.log_alpha) / max(self.n_variables - 1, 1))
        return stricter

    def df_classes(self) -> Ints:
        return np.where(self.incomplete, np.arange(self.n_variables), -1)

    def lowest(self, search: Search, candidates: Lists) -> Lowest:
        bits, df = self.lowest_integers(search, candidates)
        squares = np.where((df >= 1) | (bits == UNSEEN), bits.view(np.float64), 0)
        return Lowest(np.where(squares < 1, squares, np.inf), np.maximum(df, 0))

    def log_p(self, found: Lowest) -> Floats:
        squares, df = found
        log_p, tested = np.where(squares < 1, 0.0, -np.inf), (squares > 0) & (squares < 1)
        log_p[tested] = (log_p_of_z if self.fisher else log_p_of_t)(squares[tested], df[tested].astype(np.float64))
        return log_p
