"""The eliminate phase: search pools for separating sets, in waves between which separated pairs leave."""

import math

import numpy as np

from gpubn.arrays import Floats, Ints, Lists
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import Search
from gpubn.constraint.tester import Tester
from gpubn.parallel.job import Pace

FIRST_WAVE_SETS = 16
SHORTEST_WAVE_SECONDS = 0.002  # a shorter wave would be mostly bookkeeping


def subsets_of(pools: Lists, smallest: int, largest: int | None) -> Search:
    """For every variable, the subsets of its pool within these sizes."""
    return Search.given_subsets(pools, np.arange(pools.n_rows), smallest, largest)


def eliminate(tester: Tester, name: str, search: Search, candidates: Candidates, mutual: bool) -> Candidates:
    """Drop every pair that one of the search's sets separates. `name` labels its progress and its checkpoint."""
    job, n_done = tester.job, np.zeros_like(search.first)
    if saved := job.checkpoint.recall(name):
        n_done, candidates = saved["n_done"], candidates._replace(word=saved["word"], bits=saved["bits"])
    pace, forecast = Pace(job.ranks), _Forecast()
    while True:
        counts = candidates.counts()[search.target]
        active = np.flatnonzero((search.first + n_done < search.end) & (counts > 0))
        if not len(active):
            return candidates
        rest = search._replace(first=search.first + n_done).take(active)
        n_left, seconds_left = rest.end - rest.first, tester.backend.search_seconds(rest, counts[active])
        left = f"{counts.sum() // 2:,} edges" if mutual else f"{counts.sum():,} pairs"
        ahead = forecast.work_ahead(float(seconds_left.sum()), n_left.mean() / max(n_done[active].mean(), 1))
        job.progress.update(f"{name}: {left} left", forecast.spent / (forecast.spent + ahead), pace.time_left(ahead))

        per_set = seconds_left / n_left
        width = _wave_widths(n_done[active], n_left, per_set, job.ranks.size, pace.budget)
        candidates = tester.eliminate(rest._replace(end=rest.first + width).take(width > 0), candidates, mutual)
        estimated = float((width * per_set).sum())
        forecast.finish_wave(estimated)
        pace.finish_step(estimated)

        n_done = n_done.copy()
        n_done[active] += width
        job.checkpoint.keep(name, {"n_done": n_done, "word": candidates.word, "bits": candidates.bits})


class _Forecast:
    """Most pairs leave early, so the work that a search could take says little about the work that it will."""

    def __init__(self) -> None:
        self.spent = self._bound = 0.0

    def work_ahead(self, bound: float, sets_left_per_set_done: float) -> float:
        """Assume that each further fourfold of the sets tried thins the pairs as the last wave did."""
        thinning = min(bound / self._bound, 1) if self._bound > 0 else 1
        self._bound = bound
        return bound * thinning ** (math.log2(1 + sets_left_per_set_done) / 2)

    def finish_wave(self, estimated: float) -> None:
        self.spent += estimated
        self._bound -= estimated


def _wave_widths(n_done: Ints, n_left: Ints, per_set: Floats, n_ranks: int, budget: float) -> Ints:
    """How many sets each target tries next: as many as so far. Over the budget, those furthest behind go first."""
    least = max(FIRST_WAVE_SETS, SHORTEST_WAVE_SECONDS * n_ranks / float(per_set.sum()))
    width = np.minimum(np.maximum(n_done, least), np.maximum(budget / per_set, 1))
    width = np.minimum(width, n_left).astype(np.int64)
    turn = np.argsort(n_done, kind="stable")
    seconds = (width * per_set)[turn]
    width[turn[np.cumsum(seconds) - seconds >= budget]] = 0
    return width
