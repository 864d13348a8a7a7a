"""What a score gains when y joins the parents Z of x. Each gain follows from the test of x and y given Z."""

import math
from typing import Literal, NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.gaussian import COLLINEAR
from gpubn.backends.interface import Lowest

TOLERANCE_PER_ROW = 1e-9  # gains this close are equal, so that rounding decides no move


class Score(NamedTuple):
    kind: Literal["bic", "bdeu", "gaussian"]
    n_rows: int
    lost_df: int = 2  # of the Gaussian test

    @property
    def tolerance(self) -> float:
        return TOLERANCE_PER_ROW * self.n_rows

    def gains(self, found: Lowest, n_parents: Ints, n_candidates: Ints) -> Floats:
        """For items with so many parents and candidates; -inf where the family would be too large for the rows."""
        (statistic, df), penalty = found, math.log(self.n_rows) / 2
        if self.kind == "gaussian":
            return _gaussian_gains(statistic, df + self.lost_df - 2, np.repeat(n_parents, n_candidates)) - penalty
        return np.where(df > 0, statistic - (penalty * df if self.kind == "bic" else 0), -np.inf)


def _gaussian_gains(squares: Floats, df: Ints, n_parents: Ints) -> Floats:
    """In log-likelihood, with unbiased variances. A parent that decides nothing explains nothing."""
    left, df = np.maximum(1 - squares, COLLINEAR), df.astype(np.float64)
    left[squares > 1] = 1
    left += left / np.maximum(df, 1)
    gains = 0.5 - (df + n_parents + 2) / 2 * np.log(left, out=left)
    gains[df <= 1] = -np.inf
    return gains
