"""Choosing a table's variables, and the test that suits them."""

import dataclasses

import numpy as np

from gpubn.arrays import Array, Bools, Floats, Ints
from gpubn.errors import InputError, some
from gpubn.memory import check_memory
from gpubn.options import Test, check_whole
from gpubn.tables.table import Table, most_discrete_values

MAX_ROWS = 50_000_000  # kernels index a table's cells, of which there are up to 44 per row, in 32 bits
MAX_VARIABLES = 1_000_000
FEWER = "Keep fewer variables with --top-variable, or use a larger machine."
_CELLS_PER_CHUNK = 2**20


def _chunks(table: Table) -> list[slice]:
    n_variables, n_rows = table.values.shape
    step = max(_CELLS_PER_CHUNK // n_rows, 1)
    return [slice(first, first + step) for first in range(0, n_variables, step)]


def dense(values: Array) -> Array:
    return values if isinstance(values, np.ndarray) else values.toarray()


def _variances(values: Array) -> Floats:
    """Of sorted values, so that neither their order nor their storage can break a tie by rounding."""
    ordered = np.sort(dense(values).astype(np.float64, order="C"), axis=1)
    counts = np.maximum((ordered == ordered).sum(1, keepdims=True), 1)
    with np.errstate(invalid="ignore", over="ignore"):
        spread = (ordered - np.nansum(ordered, axis=1, keepdims=True) / counts) ** 2
    return np.where(np.isinf(ordered).any(1), np.inf, np.nansum(spread, axis=1) / counts[:, 0])


def select_variables(
    table: Table, top_variable: int | None, needed: Ints | None = None, among: Ints | None = None
) -> tuple[Table, Ints]:
    """A dense table of the numeric variables with most variance, the labels, and those needed; and their numbers.

    With `among`, only the needed ones may come from elsewhere.
    """
    check_whole("top_variable", top_variable, 2, optional=True)
    (n_variables, n_rows), kept = table.values.shape, np.ones(len(table.names), np.bool_)
    kept = kept if among is None else np.isin(np.arange(n_variables), among)
    if n_rows > MAX_ROWS or min(kept.sum(), top_variable or n_variables) > MAX_VARIABLES:
        raise InputError(
            f"The table has {n_variables:,} variables and {n_rows:,} observations; the limits are "
            f"{MAX_VARIABLES:,} and {MAX_ROWS:,}. Check --variables, or take a part of the table."
        )
    if top_variable:
        variances = np.concatenate([_variances(table.values[chunk]) for chunk in _chunks(table)])
        ranked = np.lexsort((np.array(table.names, object), -variances))
        kept[ranked[(kept & ~table.categorical)[ranked]][top_variable:]] = False
    kept[[] if needed is None else needed] = True
    numbers = np.flatnonzero(kept)
    if kept.all() and isinstance(table.values, np.ndarray):
        return table, numbers
    check_memory(
        len(numbers) * n_rows * table.values.dtype.itemsize, f"A dense table of {len(numbers):,} variables", FEWER
    )
    names, values = [table.names[number] for number in numbers], dense(table.values[numbers])
    return dataclasses.replace(table, names=names, values=values, categorical=table.categorical[numbers]), numbers


def _are_continuous(values: Array) -> Bools:
    """Not a few whole numbers. A constant counts as discrete, whatever it is."""
    few = most_discrete_values(values.shape[1])
    lowest, highest = (extreme.reduce(values, axis=1).astype(np.float64) for extreme in (np.fmin, np.fmax))
    continuous = np.zeros(len(values), np.bool_)
    if values.dtype.kind == "f":
        continuous |= (values > np.floor(values)).any(1)
    for variable in np.flatnonzero(~continuous & ~(highest < lowest + few)):
        row = values[variable]
        continuous[variable] = len(np.unique(row[row == row])) > few
    return continuous & (lowest < highest)


def choose_test(table: Table, cut: bool) -> Test:
    """What `--test auto` means. With `cut`, the numbers are going to be discretised."""
    for chunk in _chunks(table) if not cut else ():
        if (_are_continuous(table.values[chunk]) & ~table.categorical[chunk]).any():
            break
    else:
        return "g2"
    if not table.categorical.any():
        return "cor"
    continuous = np.concatenate([_are_continuous(table.values[chunk]) for chunk in _chunks(table)]) & ~table.categorical
    names = np.array(table.names, object)
    raise InputError(
        f"The table mixes labels ({some(names[table.categorical])}) with continuous values "
        f"({some(names[continuous])}), and no test takes both. Add --discretize quantile to cut the continuous ones, "
        "or remove the labels. If those numbers are labels too, add --test g2."
    )
