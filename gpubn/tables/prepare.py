"""The table that a learner sees: informative variables only, in the order that breaks ties."""

import hashlib
import json
from typing import NamedTuple

import numpy as np

from gpubn.arrays import MISSING, Codes, Ints
from gpubn.errors import some, warn
from gpubn.tables.copies import find_copies
from gpubn.tables.levels import Coded


class Prepared(NamedTuple):
    names: list[str]
    codes: Codes
    levels: Ints
    constants: list[str]
    copies: dict[str, str]  # the variable that stands for each
    n_missing: int

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.names, self.codes.shape]).encode())
        digest.update(self.codes.reshape(-1).data)
        return digest.hexdigest()


def prepare(names: list[str], coded: Coded, keep_copies: bool, keep_order: bool) -> Prepared:
    """Set constant variables and copies aside, with a warning, and sort the others by name unless `keep_order`."""
    by_name = np.array(sorted(range(len(names)), key=names.__getitem__))
    constants = [names[variable] for variable in by_name[coded.levels[by_name] < 2]]
    used = by_name[coded.levels[by_name] >= 2]
    groups = [] if keep_copies else find_copies(coded.codes, used)
    used = np.setdiff1d(used, np.array([copy for group in groups for copy in group[1:]], np.int64), assume_unique=True)
    used = np.sort(used) if keep_order else used
    copies = dict(sorted((names[copy], names[group[0]]) for group in groups for copy in group[1:]))
    incomplete = np.flatnonzero(coded.codes.max(1) == MISSING)
    n_missing = sum(np.count_nonzero(coded.codes[variable] == MISSING) for variable in incomplete)

    if constants:
        warn(f"{len(constants):,} constant variable(s) get no edges: {some(constants)}.")
    if copies:
        warn(
            f"{len(copies):,} variable(s) repeat another up to relabelling, and get only a copy edge to it: "
            f"{some(copies)}. --keep-copies learns them like the rest."
        )
    return Prepared(
        [names[variable] for variable in used], coded.codes[used], coded.levels[used], constants, copies, int(n_missing)
    )
