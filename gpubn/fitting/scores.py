"""The score of a whole DAG. A family counts the observations in which all its members are present."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, xlogy

from gpubn import options
from gpubn.arrays import MISSING, Codes, Floats
from gpubn.backends.gaussian import COLLINEAR
from gpubn.tables.levels import Coded


def total_score(coded: Coded, parents: Sequence[Sequence[int]], score: options.Score, prior_weight: float) -> float:
    """BIC is the log-likelihood less (parameters / 2) ln(rows). Constants add nothing."""
    (codes, levels, log_units), terms = coded, []
    penalty = math.log(codes.shape[1]) / 2
    for child in np.flatnonzero(levels > 1).tolist():
        family = [*parents[child], child]
        if codes.dtype == np.uint8:
            terms.append(_discrete(codes[family], np.maximum(levels[family], 1).tolist(), score, penalty, prior_weight))
        else:
            terms.append(_gaussian(codes[family], log_units[child]) - penalty * (len(family) + 1))
    return math.fsum(terms)


def _discrete(family: Codes, levels: list[int], score: options.Score, penalty: float, weight: float) -> float:
    """Only the strata that occur are counted, so no table is too large."""
    family = family[:, (family != MISSING).all(0)] if family.max() == MISSING else family
    cell, n_cells = np.zeros(family.shape[1], np.int64), 1
    for row, count in zip(family, levels, strict=True):
        if n_cells > len(cell):
            cell, n_cells = np.unique(cell, return_inverse=True)[1], len(cell)
        cell, n_cells = cell * count + row, n_cells * count
    counts, n_strata = np.bincount(cell, minlength=n_cells).reshape(-1, levels[-1]), math.prod(map(float, levels[:-1]))
    sizes = counts.sum(1)
    if score == "bic":
        return xlogy(counts, counts).sum() - xlogy(sizes, sizes).sum() - penalty * n_strata * (levels[-1] - 1)
    per_stratum, per_cell = weight / n_strata, weight / n_strata / levels[-1]
    return (gammaln(counts + per_cell) - gammaln(per_cell)).sum() - (
        gammaln(sizes + per_stratum) - gammaln(per_stratum)
    ).sum()


def _gaussian(family: Floats, log_unit: float) -> float:
    """The log-likelihood, with the unbiased variance of the residuals."""
    family = family[:, ~np.isnan(family).any(0)]
    if (df := family.shape[1] - len(family)) < 1:
        return -math.inf
    family = family - family.mean(1, keepdims=True)
    residuals = family[-1] - np.linalg.lstsq(family[:-1].T, family[-1])[0] @ family[:-1]
    variance = max(residuals @ residuals, COLLINEAR) / df
    return -family.shape[1] * (math.log(2 * math.pi * variance) / 2 + log_unit) - df / 2
