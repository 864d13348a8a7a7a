"""From a table's values to the scaled columns that a Gaussian test multiplies."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gpubn.arrays import Array, Floats, Ints
from gpubn.errors import InputError, some
from gpubn.tables.levels import Coded
from gpubn.tables.table import Table, check_finite

FEWEST_OBSERVATIONS = 4
COPY_TOLERANCE = 1e-10  # of 1 - r²: where the tests take one variable to determine another
_CELLS_PER_CHUNK = 2**17


def scale(table: Table, test: str, n_threads: int) -> Coded:
    """Give each variable mean 0 and length 1, so that units do not matter. `levels` is 1 for a constant, else 2."""
    n_rows = table.values.shape[1]
    if table.categorical.any():
        labelled = (table.names[variable] for variable in np.flatnonzero(table.categorical))
        raise InputError(
            f"The {test} test needs numbers, but these hold labels: {some(labelled)}. Remove them, or use --test g2."
        )
    if n_rows < FEWEST_OBSERVATIONS:
        raise InputError(
            f"The {test} test needs {FEWEST_OBSERVATIONS} observations, and the table has {n_rows}. Check --variables."
        )
    check_finite(table.values, table.names)
    return scale_values(table.values, n_threads)


def scale_values(raw: Array, n_threads: int) -> Coded:
    (n_variables, n_rows), values = raw.shape, np.empty(raw.shape)
    levels, log_units, step = np.ones(n_variables, np.int64), np.zeros(n_variables), max(_CELLS_PER_CHUNK // n_rows, 1)

    def scale_chunk(first: int) -> None:
        chunk = values[part := slice(first, first + step)]
        chunk[:] = raw[part]
        lowest, highest, absent = np.fmin.reduce(chunk, 1), np.fmax.reduce(chunk, 1), np.isnan(chunk)
        levels[part] += lowest < highest
        gaps, spread = (
            np.nonzero(absent) if absent.any() else (slice(0),),
            np.where(lowest < highest, highest / 2 - lowest / 2, 1),
        )
        chunk -= (lowest / 2 + highest / 2)[:, None]  # into [-1, 1] first, so that no square overflows or vanishes
        chunk /= spread[:, None]
        chunk[gaps] = 0
        chunk -= chunk.sum(1, keepdims=True) / np.maximum(n_rows - np.count_nonzero(absent, 1, keepdims=True), 1)
        chunk[gaps] = 0
        length = np.maximum(np.sqrt(np.einsum("ij,ij->i", chunk, chunk)), 1e-300)
        chunk /= length[:, None]
        chunk[gaps], log_units[part] = np.nan, np.log(spread) + np.log(length)

    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(scale_chunk, range(0, n_variables, step)))
    return Coded(values, levels, log_units)


def find_proportional(values: Floats, variables: Ints) -> list[list[int]]:
    """The groups among `variables` with |r| = 1 and the same gaps, each in the order given.

    Copies have the same projections on any direction, up to sign, so sorting by one brings them together.
    """
    directions = np.random.default_rng(0).normal(size=(values.shape[1], 3))
    parts = np.array_split(values, values.size // 2**20 + 1)
    projections = np.abs(np.concatenate([np.einsum("ij,jk->ik", np.nan_to_num(part), directions) for part in parts]))[
        variables
    ]
    order, window = np.argsort(projections[:, 0]), 10 * COPY_TOLERANCE**0.5
    projections, groups, waiting = projections[order], [], np.ones(len(order), np.bool_)
    ends = np.searchsorted(projections[:, 0], projections[:, 0] + window)
    for first in np.flatnonzero(ends > np.arange(len(order)) + 1).tolist():
        close = waiting[first : ends[first]] & (
            np.abs(projections[first : ends[first]] - projections[first]) < window
        ).all(1)
        if waiting[first] and close.sum() > 1:
            near = first + np.flatnonzero(close)
            rows = values[variables[order[near]]]
            same = (np.isnan(rows) == np.isnan(rows[0])).all(1) & (
                1 - np.nansum(rows * rows[0], axis=1) ** 2 <= COPY_TOLERANCE
            )
            waiting[near[same]] = False
            groups += [variables[np.sort(order[near[same]])].tolist()] if same.sum() > 1 else []
    return groups
