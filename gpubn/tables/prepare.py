"""The table that a learner sees: informative variables only, in the order that breaks ties."""

import hashlib
import json
from typing import NamedTuple

import numpy as np

from gpubn.arrays import MISSING, Array, Bools, Floats, Ints
from gpubn.errors import InputError, some, warn
from gpubn.tables.continuous import find_proportional
from gpubn.tables.copies import find_copies
from gpubn.tables.expression import order_by_name
from gpubn.tables.levels import Coded


class Prepared(NamedTuple):
    names: list[str]
    codes: Array  # or scaled values, for a Gaussian test
    levels: Ints
    log_units: Floats
    numbers: Ints  # in the table before
    constants: list[str]
    copies: dict[str, str]  # the variable that stands for each
    n_missing: int

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.names, self.codes.shape]).encode())
        for row in self.codes:  # single precision, since another NumPy may round the scaling differently
            digest.update((row if row.dtype == np.uint8 else np.nan_to_num(row, nan=2).astype(np.float32)).data)
        return digest.hexdigest()


def prepare(
    names: list[str], coded: Coded, keep_copies: bool, keep_order: bool, needed: Bools, preferred: Bools
) -> Prepared:
    """Set constant variables and copies aside, with a warning, and sort the others by name unless `keep_order`.

    `needed` variables are never set aside. Otherwise the first `preferred` one, or the first, stands for its copies.
    `coded` is used up.
    """
    gaussian, by_name = coded.codes.dtype != np.uint8, order_by_name(names)
    constant, used = by_name[coded.levels[by_name] < 2], by_name[coded.levels[by_name] >= 2]
    if needed[constant].any():
        flat = (names[variable] for variable in constant[needed[constant]])
        raise InputError(
            f"A target or the end of a required arc must vary, but these are constant: {some(flat)}. Leave them out."
        )
    groups = [] if keep_copies else (find_proportional if gaussian else find_copies)(coded.codes, used)
    groups = [sorted(group, key=lambda variable: (not needed[variable], not preferred[variable])) for group in groups]
    aside = {copy: group[0] for group in groups for copy in group[1:] if not needed[copy]}
    used = np.setdiff1d(used, np.array(list(aside), np.int64), assume_unique=True)
    used = np.sort(used) if keep_order else used
    constants, copies = (
        [names[variable] for variable in constant],
        dict(sorted((names[a], names[b]) for a, b in aside.items())),
    )

    highest = coded.codes.max(1)
    incomplete = (coded.codes[variable] for variable in np.flatnonzero(np.isnan(highest) | (highest == MISSING)))
    n_missing = sum(int(np.count_nonzero(np.isnan(row) if gaussian else row == MISSING)) for row in incomplete)
    if constants:
        warn(f"{len(constants):,} constant variable(s) get no edges: {some(constants)}.")
    if copies:
        warn(
            f"{len(copies):,} variable(s) repeat another up to {'scale' if gaussian else 'relabelling'}, and get "
            f"only a copy edge to it: {some(copies)}. --keep-copies learns them like the rest."
        )
    kept = _reordered(coded.codes, used), coded.levels[used], coded.log_units[used]
    return Prepared([names[variable] for variable in used], *kept, used, constants, copies, n_missing)


def _reordered(rows: Array, order: Ints) -> Array:
    """`rows[order]` in place, since a copy would double the memory."""
    source = np.append(order, np.setdiff1d(np.arange(len(rows)), order)).tolist()
    for first in range(len(order)):
        at, spare = first, rows[first].copy() if source[first] != first else rows[first]
        while source[at] != at:
            taken, source[at] = source[at], at
            rows[at], at = spare if taken == first else rows[taken], taken
    return rows[: len(order)]
