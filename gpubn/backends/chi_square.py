"""The upper tail of the chi-square distribution, in logarithms."""

import numpy as np
from scipy import special

from gpubn.arrays import Floats

_UNDERFLOW = 1e-280
_FRACTION_DEPTH = 24  # this far into the tail the continued fraction has settled after a dozen terms


def log_tail(statistic: Floats, df: Floats) -> Floats:
    """ln P(chi-square >= statistic), without underflow. It is 0 for a statistic <= 0 or df < 1."""
    log_p = np.zeros(len(statistic))
    tested = (statistic > 0) & (df >= 1)
    shape, x = df[tested] / 2, statistic[tested] / 2
    p = special.gammaincc(shape, x)
    logs = np.log(np.maximum(p, _UNDERFLOW))
    far = p < _UNDERFLOW
    if far.any():
        logs[far] = _log_far_tail(shape[far], x[far])
    log_p[tested] = logs
    return log_p


def _log_far_tail(shape: Floats, x: Floats) -> Floats:
    """Legendre's continued fraction for the incomplete gamma function."""
    fraction = x - shape + 2 * _FRACTION_DEPTH + 1
    for k in range(_FRACTION_DEPTH, 0, -1):
        fraction = x - shape + (2 * k - 1) + k * (shape - k) / fraction
    return shape * np.log(x) - x - special.gammaln(shape) - np.log(fraction)


def critical_values(df: Floats, alpha: float) -> Floats:
    """The statistic whose p-value is alpha."""
    return special.chdtri(df, alpha)
