"""An expression matrix, as the module learners need it."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Bools, Floats, Ints
from gpubn.errors import InputError, some, warn
from gpubn.tables.table import Table, check_finite

FEWEST_OBSERVATIONS = 4  # with fewer, their root gives a single group to start from
LARGEST_VALUE = 1e100  # sums of squares must stay finite
_GENES_PER_CHUNK = 256


class Expression(NamedTuple):
    genes: list[str]  # sorted, so that the order of the input changes nothing
    observations: Sequence[str]
    values: Floats  # [gene, observation]
    constants: list[str]


def digest_of(description: object, values: Floats) -> str:
    """For a checkpoint to know its data by. Gaps count alike, whatever their bits."""
    digest = hashlib.sha256(json.dumps(description).encode())
    digest.update(np.nan_to_num(values, nan=np.inf).data)
    return digest.hexdigest()


def order_by_name(names: Sequence[str]) -> Ints:
    return np.array(sorted(range(len(names)), key=names.__getitem__))


def check_numbers(table: Table, method: str) -> Bools:
    """Refuse text and huge values, and flag the genes that vary."""
    if table.categorical.any():
        with_text = [table.names[gene] for gene in np.flatnonzero(table.categorical)]
        raise InputError(
            f"{method} need numbers, but these hold text: {some(with_text)}. Remove them, or check --variables."
        )
    lowest, highest = (extreme.reduce(table.values, axis=1).astype(np.float64) for extreme in (np.fmin, np.fmax))
    if (huge := np.maximum(-lowest, highest) > LARGEST_VALUE).any():
        check_finite(table.values, table.names)
        raise InputError(
            f"{table.names[huge.argmax()]!r} has values beyond {LARGEST_VALUE:g}. Rescale them, or take logarithms."
        )
    return lowest < highest


def prepare_expression(table: Table, standardize: bool) -> Expression:
    """Leave out the constant genes, with a warning, and give the others mean 0 and variance 1 if asked."""
    m, by_name, varies = table.values.shape[1], order_by_name(table.names), check_numbers(table, "Module networks")
    if m < FEWEST_OBSERVATIONS:
        raise InputError(
            f"The table has {m} observations of {len(table.names):,} genes; module networks need at least "
            f"{FEWEST_OBSERVATIONS}. Check --variables, or add observations."
        )
    kept, constants = by_name[varies[by_name]], [table.names[gene] for gene in by_name[~varies[by_name]]]
    if len(kept) < 2:
        raise InputError("Fewer than two genes vary between the observations. Check the file, and --variables.")
    if constants:
        warn(f"{len(constants):,} constant gene(s) are left out: {some(constants)}.")

    values = np.empty((len(kept), m))
    for first in range(0, len(kept), _GENES_PER_CHUNK):
        chunk = values[first : first + _GENES_PER_CHUNK]
        chunk[:] = table.values[kept[first : first + _GENES_PER_CHUNK]]
        if standardize:
            chunk -= np.nanmean(chunk, axis=1, keepdims=True)
            chunk /= np.sqrt(np.nanmean(chunk * chunk, axis=1, keepdims=True))
    observations = table.observations or [str(number) for number in range(1, m + 1)]
    return Expression([table.names[gene] for gene in kept], observations, values, constants)
