"""Threads that take slices of a weighted list as they become free."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from gpubn.arrays import Floats

Result = TypeVar("Result")

_SHORTEST_SLICE = 1e-3  # seconds; handing over less costs more than it saves
_LONGEST_SLICE = 0.1  # kernels cannot be interrupted, so this bounds the wait after Ctrl-C
_SLICES_PER_THREAD = 16


class Workers:
    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._pool = ThreadPoolExecutor(n_threads, "gpubn")

    def map(self, task: Callable[[int, int], Result], seconds: Floats) -> list[Result]:
        """Call `task(first, end)` on slices of a list, given each entry's estimated time. Results keep their order."""
        if not len(seconds):
            return []
        elapsed = np.cumsum(seconds)
        length = _LONGEST_SLICE
        if self.n_threads > 1:
            length = min(max(elapsed[-1] / (self.n_threads * _SLICES_PER_THREAD), _SHORTEST_SLICE), length)
        cuts = [0, *(np.flatnonzero(np.diff((elapsed - seconds) // length)) + 1).tolist(), len(seconds)]
        run = map if self.n_threads == 1 or len(cuts) == 2 else self._pool.map
        return list(run(task, cuts[:-1], cuts[1:]))
