"""Cutting measurements into levels. Values are (variables, observations), and the codes may have gaps."""

import math

import numpy as np

from gpubn.arrays import MISSING, Array, Codes
from gpubn.options import Discretization


def cut(values: Array, method: Discretization, bins: int) -> Codes:
    """Missing values stay missing."""
    codes = (
        _by_quantiles(values, bins) if method == "quantile" else _by_fold_change(values, method == "log-fold-change")
    )
    if values.dtype.kind == "f":
        codes[np.isnan(values)] = MISSING
    return codes


def _count_above(values: Array, cuts: Array) -> Codes:
    """A value on a cut goes down."""
    codes = np.zeros(values.shape, np.uint8)
    for column in cuts.T:
        codes += values > column[:, None]
    return codes


def _by_quantiles(values: Array, bins: int) -> Codes:
    """A linearly interpolated quantile separates the same values as the observation just below it, so that serves."""
    ordered = np.sort(values, axis=1)  # NaN goes last
    last = np.maximum((ordered == ordered).sum(1, keepdims=True) - 1, 0)
    highest = np.take_along_axis(ordered, last, 1)
    below_highest = np.take_along_axis(ordered, np.maximum((ordered < highest).sum(1, keepdims=True) - 1, 0), 1)
    cuts = np.minimum(np.take_along_axis(ordered, last * np.arange(1, bins) // bins, 1), below_highest)

    rises = ordered[:, 1:] > ordered[:, :-1]
    for variable in np.flatnonzero(rises.sum(1) < bins):  # so few distinct values are left as they are
        steps = ordered[variable, :-1][rises[variable]]
        cuts[variable] = highest[variable]
        cuts[variable, : len(steps)] = steps
    return _count_above(values, cuts)


def _by_fold_change(values: Array, logged: bool) -> Codes:
    """Cuts at the mean divided and multiplied by the root of 2 (Srivastava 2021, section 3.4.1)."""
    linear = values.astype(np.float64)
    if logged:  # the rule ignores scale, so shifting to avoid overflow changes nothing
        linear = np.exp2(linear - np.fmax.reduce(linear, axis=1, keepdims=True))
    # Sorted, so that the order of the rows cannot move the mean by a rounding error.
    mean = np.nansum(np.sort(linear, axis=1), axis=1) / np.maximum((linear == linear).sum(1), 1)
    return _count_above(linear, np.outer(mean, [1 / math.sqrt(2), math.sqrt(2)]))
