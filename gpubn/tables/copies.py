"""Variables that are equal up to relabelling. Given its copy, a variable is independent of everything."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from gpubn.arrays import MISSING, Codes, Ints

_SAMPLE_ROWS = 512


def find_copies(codes: Codes, variables: Ints) -> list[list[int]]:
    """The groups of two or more among `variables`, each in the order given."""
    sample = codes[:, :: max(codes.shape[1] // _SAMPLE_ROWS, 1)]
    repeats = np.packbits(sample[:, 1:] == sample[:, :-1], axis=1)  # cheap, and blind to labels
    suspects = _groups(variables.tolist(), lambda variable: repeats[variable].tobytes())
    return [group for suspect in suspects for group in _groups(suspect, lambda variable: _canonical(codes[variable]))]


def _groups(variables: Iterable[int], key: Callable[[int], bytes]) -> list[list[int]]:
    groups = defaultdict(list)
    for variable in variables:
        groups[key(variable)].append(variable)
    return [group for group in groups.values() if len(group) > 1]


def _canonical(codes: Codes) -> bytes:
    """Levels numbered in order of first appearance."""
    first_seen = np.full(MISSING + 1, len(codes))
    np.minimum.at(first_seen, codes, np.arange(len(codes)))
    first_seen[MISSING] = len(codes) + 1
    return np.argsort(np.argsort(first_seen)).astype(np.uint8)[codes].tobytes()
