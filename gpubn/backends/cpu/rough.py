"""An approximate log p for ranking, within `interface.ROUGH_MARGIN`. Plain arithmetic, so loops over it vectorise."""

import math

from gpubn.backends.cpu.jit import inline
from gpubn.backends.cpu.lanes import bits_of, float_of

CEILING = -2.0  # the approximation fails for larger p-values, so they all rank equal and the host settles them
_BITS_OF_HALF_ROOT_TWO = 0x3FE6A09E667F3BCD


@inline
def _log(value: float) -> float:
    exponent = (bits_of(value) - _BITS_OF_HALF_ROOT_TWO) >> 52
    mantissa = float_of(bits_of(value) - (exponent << 52))
    z = (mantissa - 1) / (mantissa + 1)
    s = z * z
    return exponent * math.log(2) + 2 * z * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s / 11)))))


@inline
def rough_log_p(half_g2: float, half_df: float) -> float:
    """Stirling's series for the density, and Sampford's bound for its ratio to the tail."""
    x, a = max(half_g2, half_df), half_df
    excess = x - a + 1
    ratio = (3 * excess + math.sqrt(max(excess * excess + 8 * (a - 1), 0.0))) / 4
    log_p = a - x + a * _log(x / a) + 0.5 * _log(a / (2 * math.pi * ratio * ratio)) - 1 / (12 * a)
    return min(log_p, CEILING)
