"""Random streams keyed by what the work is, never by who does it. A stream is SplitMix64 from a 64-bit key."""

import numpy as np

from gpubn.arrays import Bits, Floats, Ints


def _mix(keys: Bits, counters: Ints | int) -> Bits:
    z = keys + np.atleast_1d(np.add(counters, 1)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def keys_for(parent: Bits | int, *path: Ints | int) -> Bits:
    """The keys of the streams below a seed or other keys. The parts of the path broadcast against each other."""
    keys = np.atleast_1d(np.asarray(parent, np.uint64))
    for part in path:
        keys = _mix(_mix(keys, -1), part)
    return keys


def uniforms(keys: Bits, count: int) -> Floats:
    """The first numbers in [0, 1) of each stream, shape (keys, count)."""
    return (_mix(keys[:, None], np.arange(count)) >> np.uint64(11)) * 2.0**-53
