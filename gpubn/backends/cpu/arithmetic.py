"""Logarithms, exponentials and random numbers from operations that IEEE 754 fixes to the last bit.

kernels/arithmetic.cuh does the same operations in the same order, so a sampler takes the same path on any hardware.
Unlike calls to a maths library, loops over these also vectorise.
"""

import numpy as np

from gpubn.arrays import Ints
from gpubn.backends.cpu.jit import inline
from gpubn.backends.cpu.lanes import bits_of, float_of, fma

LN2, _LN2_REMAINDER, _LOG2_E = 0.6931471805599453, 2.3190468138462996e-17, 1.4426950408889634
HALF_LOG_TWO_PI = 0.9189385332046728
_BITS_OF_HALF_ROOT_TWO = 0x3FE6A09E667F3BCD
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits


@inline
def log(value: float) -> float:
    """For positive, normal values."""
    exponent = (bits_of(value) - _BITS_OF_HALF_ROOT_TWO) >> 52
    mantissa = float_of(bits_of(value) - (exponent << 52))
    z = (mantissa - 1) / (mantissa + 1)
    s = z * z
    t = s * s
    even = fma(fma(fma(fma(2 / 17, t, 2 / 13), t, 2 / 9), t, 2 / 5), t, 2.0)
    odd = fma(fma(fma(fma(2 / 19, t, 2 / 15), t, 2 / 11), t, 2 / 7), t, 2 / 3)
    return fma(z, fma(odd, s, even), exponent * LN2)


@inline
def exp(value: float) -> float:
    """For values up to 0. Anything below -700 counts as -700."""
    x = value if value > -700.0 else -700.0
    rounded = fma(x, _LOG2_E, _ROUNDER)
    k = _ROUNDER - rounded
    r = fma(k, _LN2_REMAINDER, fma(k, LN2, x))
    s = r * r
    even = fma(fma(fma(fma(fma(1 / 3628800, s, 1 / 40320), s, 1 / 720), s, 1 / 24), s, 0.5), s, 1.0)
    odd = fma(fma(fma(fma(fma(1 / 39916800, s, 1 / 362880), s, 1 / 5040), s, 1 / 120), s, 1 / 6), s, 1.0)
    return float_of(bits_of(fma(odd, r, even)) + (bits_of(rounded) << 52))


@inline
def stirling(x: float) -> float:
    """ln Gamma(x): exact in double precision from 16, and within 1e-12 from 8."""
    s = 1 / (x * x)
    series = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x
    return (x - 0.5) * log(x) - x + HALF_LOG_TWO_PI + series


@inline
def uniform(key: int, counter: int) -> float:
    """The number at a position of a stream; see `parallel.streams`."""
    z = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ z >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53


@inline
def first_at_least(ascending: Ints, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low
