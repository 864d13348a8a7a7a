"""From a table's values to the level codes that a discrete test counts."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gpubn.arrays import MISSING, Array, Bools, Codes, Floats, Ints
from gpubn.errors import InputError, some
from gpubn.options import Discretization
from gpubn.tables.discretize import cut
from gpubn.tables.table import Table, check_finite, most_discrete_values

MAX_LEVELS = MISSING
CROWDED_LEVEL = 0.9  # fold changes that put more than this share into one level were taken on the wrong scale
_CELLS_PER_CHUNK = 2**19  # so that a chunk's temporaries stay in the cache


class Coded(NamedTuple):
    codes: Array  # [variable, observation]: bytes from 0 to levels - 1, or MISSING; see also `continuous.scale`
    levels: Ints
    log_units: Floats  # of each variable's scaled values; 0 for codes


def encode(table: Table, discretize: Discretization | None, bins: int, n_threads: int) -> Coded:
    """Cut the numeric variables if asked, number each variable's observed levels, and refuse what has too many."""
    n_variables, n_rows = table.values.shape
    if discretize and table.categorical.all():
        raise InputError("--discretize cuts numbers, but every variable holds labels. Leave it out, or check the file.")
    codes, levels = np.empty((n_variables, n_rows), np.uint8), np.empty(n_variables, np.int64)
    fractional, level_sizes = np.zeros(n_variables, np.bool_), np.zeros((n_variables, 3), np.int64)

    def encode_chunk(first: int) -> None:
        chunk = slice(first, first + step)
        values, numeric = np.ascontiguousarray(table.values[chunk]), ~table.categorical[chunk]
        values = values.view(np.uint8) if values.dtype.kind == "b" else values
        _check_range(values, numeric, table.names[chunk], discretize)
        if not discretize:
            codes[chunk], levels[chunk], fractional[chunk] = _number_levels(values)
            return
        pieces = cut(values if numeric.all() else values[numeric], discretize, bins)
        if discretize != "quantile":
            level_sizes[chunk][numeric] = np.stack([(pieces == level).sum(1) for level in range(3)], axis=1)
        codes[chunk][numeric], levels[chunk][numeric] = close_gaps(pieces)
        codes[chunk][~numeric], levels[chunk][~numeric], _ = _number_levels(values[~numeric])

    step = max(_CELLS_PER_CHUNK // n_rows, 1)
    if abs(table.values.strides[0]) < abs(table.values.strides[1]):  # transposing, so use whole cache lines
        step = max(step, 64 // table.values.itemsize)
    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(encode_chunk, range(0, n_variables, step)))

    _check_spread(level_sizes.sum(0), discretize)
    _check_levels(table, levels, fractional, cut_already=discretize is not None)
    return Coded(codes, levels, np.zeros(n_variables))


def close_gaps(codes: Codes) -> tuple[Codes, Ints]:
    """Renumber, in place, the variables that skip a code."""
    highest = (codes + np.uint8(1)).max(axis=1, initial=0).astype(np.int64)  # MISSING wraps round to 0
    if highest.max(initial=0) <= 8:  # a shift past the width of a byte gives 0
        levels = np.bitwise_count(np.bitwise_or.reduce(np.uint8(1) << codes, axis=1)).astype(np.int64)
    else:
        levels = np.array([np.count_nonzero(np.bincount(row)[:MISSING]) for row in codes])
    for variable in np.flatnonzero(levels < highest):
        new_code = np.cumsum(np.bincount(codes[variable], minlength=MISSING + 1) > 0) - 1
        new_code[MISSING] = MISSING
        codes[variable] = new_code.astype(np.uint8)[codes[variable]]
    return codes, levels


def _number_levels(values: Array) -> tuple[Codes, Ints, Bools]:
    """Returns codes, the numbers of distinct values, and which variables are not whole numbers.

    The codes of a variable with too many values mean nothing.
    """
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    narrow, fractional = highest.astype(np.float64) - lowest < MAX_LEVELS, np.zeros(len(values), np.bool_)
    with np.errstate(invalid="ignore", over="ignore"):
        codes = (values - lowest[:, None]).astype(np.uint8, copy=False)
    if values.dtype.kind == "f":
        fractional[:] = (values > np.floor(values)).any(1)
        codes[np.isnan(values)] = MISSING
    irregular = np.flatnonzero(~narrow | fractional)
    codes[irregular] = 0
    codes, levels = close_gaps(codes)
    for variable in irregular:
        row = values[variable]
        distinct = np.unique(row[row == row])
        levels[variable] = len(distinct)
        if len(distinct) <= MAX_LEVELS:
            codes[variable] = np.where(row == row, np.searchsorted(distinct, row), MISSING)
    return codes, levels, fractional


def _check_range(values: Array, numeric: Bools, names: list[str], discretize: Discretization | None) -> None:
    check_finite(values, names)
    if discretize == "fold-change" and (negative := (values < 0).any(1) & numeric).any():
        raise InputError(
            f"--discretize fold-change needs non-negative values on a linear scale, but {names[negative.argmax()]!r} "
            "has negative ones. Use log-fold-change for base-2 logarithms, or quantile."
        )


def _check_spread(level_sizes: Ints, discretize: Discretization | None) -> None:
    if level_sizes.max() > CROWDED_LEVEL * level_sizes.sum():
        scale, other = (
            ("logarithms", "log-fold-change") if discretize == "fold-change" else ("not logarithms", "fold-change")
        )
        raise InputError(
            f"--discretize {discretize} puts {level_sizes.max() / level_sizes.sum():.0%} of the values into one level, "
            f"so they vary little or are {scale}. Use quantile, or {other}."
        )


def _check_levels(table: Table, levels: Ints, fractional: Bools, cut_already: bool) -> None:
    n_rows, names = table.values.shape[1], np.array(table.names, object)
    few = most_discrete_values(n_rows)
    crowded = (levels > MAX_LEVELS) | (levels > max(n_rows / 2, 10))
    numeric = ~table.categorical & (not cut_already) & (levels > 1)
    continuous = numeric & (crowded | (fractional & (levels > max(few, 2))))
    if (identifiers := crowded & table.categorical).any() or (
        (identifiers := continuous & ~fractional & (levels == n_rows) & crowded).sum() == continuous.sum() == 1
    ):
        raise InputError(
            f"{names[identifiers][0]!r} has {levels[identifiers][0]:,} distinct values in {n_rows:,} observations, "
            f"like an ID. A variable may have up to {MAX_LEVELS} levels, which must recur. Remove it, or merge levels."
        )
    if continuous.any():
        raise InputError(
            f"A discrete test needs levels, but these look continuous: {some(names[continuous])} (the first has "
            f"{levels[continuous][0]:,} distinct values). Add --discretize quantile to cut them, or use --test cor."
        )
