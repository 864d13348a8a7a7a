"""An approximate log p for ranking, within `interface.ROUGH_MARGIN`. Plain arithmetic, so loops over it vectorise."""

import math

from gpubn.backends.cpu.arithmetic import log
from gpubn.backends.cpu.jit import inline

CEILING = -2.0  # the approximation fails for larger p-values, so they all rank equal and the host settles them


@inline
def rough_log_p(half_g2: float, half_df: float) -> float:
    """Stirling's series for the density, and Sampford's bound for its ratio to the tail."""
    x, a = max(half_g2, half_df), half_df
    excess = x - a + 1
    ratio = (3 * excess + math.sqrt(max(excess * excess + 8 * (a - 1), 0.0))) / 4
    log_p = a - x + a * log(x / a) + 0.5 * log(a / (2 * math.pi * ratio * ratio)) - 1 / (12 * a)
    return min(log_p, CEILING)
