"""Logarithms of whole numbers in fixed point, whose sums are the same in any order."""

import math

import numpy as np

from gpubn.arrays import Ints


def log_table(size: int, scale: int) -> Ints:
    """ln k for k below `size`, as a sum of rounded logarithms of primes. So ln ab = ln a + ln b holds exactly."""
    k = np.arange(size)
    factor = k.copy()
    for divisor in range(2, math.isqrt(size) + 1):
        if factor[divisor] == divisor:
            factor[divisor * divisor :: divisor] = divisor
    logs = np.rint(np.log(np.maximum(factor, 1)) * scale).astype(np.int64)
    for power in range(1, size.bit_length()):  # k // factor is at most k / 2, so it is already complete
        span = slice(2**power, 2 ** (power + 1))
        logs[span] += logs[k[span] // factor[span]]
    return logs
