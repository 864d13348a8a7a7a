"""The terms of BDeu, a lane per candidate. Each of a table's c cells adds ln Gamma(N + w / c) - ln Gamma(w / c)."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.arithmetic import log, stirling
from gpubn.backends.cpu.jit import inline, routine, signed
from gpubn.backends.cpu.lanes import WIDTH

BY_STRATUM, BY_X, BY_Y, BY_BOTH = map(signed, range(4))  # the tables


class Dirichlet(NamedTuple):
    weight: float
    scale: float
    pseudocounts: Floats  # [table, lane]
    empty_terms: Ints


@inline
def _fixed_log_gamma(x: float, scale: float) -> int:
    """Always shifted by 8, so that lanes need no branch."""
    shift = x * (x + 1) * ((x + 2) * (x + 3)) * ((x + 4) * (x + 5) * ((x + 6) * (x + 7)))
    return int((stirling(x + 8) - log(shift)) * scale)


@routine
def set_lane(prior: Dirichlet, lane: int, strata: int, x_levels: int, y_levels: int) -> None:
    for table in range(4):
        pseudocount = prior.weight / (strata * (x_levels if table & 1 else 1) * (y_levels if table & 2 else 1))
        if pseudocount != prior.pseudocounts[table, lane]:
            prior.pseudocounts[table, lane] = pseudocount
            prior.empty_terms[table, lane] = _fixed_log_gamma(pseudocount, prior.scale)


@routine
def add_terms(prior: Dirichlet, table: int, counts: Ints, statistics: Ints) -> None:
    """`counts` is [cell, lane]. The margins of x and of y count against the others."""
    pseudocounts, empty_terms, sign = prior.pseudocounts[table], prior.empty_terms[table], 1 - 2 * (0 < table < 3)
    for cell in counts:
        for lane in range(len(cell)):
            statistics[lane] += sign * (
                _fixed_log_gamma(cell[lane] + pseudocounts[lane], prior.scale) - empty_terms[lane]
            )


def new_prior(weight: float, scale: float) -> Dirichlet:
    return Dirichlet(weight, scale, np.zeros((4, WIDTH)), np.zeros((4, WIDTH), np.int64))
