"""The eliminate phase: search pools for separating sets, in waves between which separated pairs leave."""

import numpy as np

from gpubn.arrays import Floats, Ints, Lists
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import Search
from gpubn.backends.subsets import count_subsets
from gpubn.constraint.tester import Tester
from gpubn.parallel.job import Pace

FIRST_WAVE_SETS = 16
SHORTEST_WAVE_SECONDS = 0.002  # a shorter wave would be mostly bookkeeping


def subsets_of(pools: Lists, smallest: int, largest: int | None) -> Search:
    """For every variable, the subsets of its pool within these sizes."""
    n, sizes = pools.n_rows, pools.sizes
    first, end = count_subsets(n, sizes, smallest - 1), count_subsets(n, sizes, largest)
    return Search(pools, np.arange(n), np.zeros(n, np.int64), first, np.maximum(first, end))


def eliminate(tester: Tester, name: str, search: Search, candidates: Candidates, mutual: bool) -> Candidates:
    """Drop every pair that one of the search's sets separates. `name` labels its progress and its checkpoint."""
    job, n_done = tester.job, np.zeros_like(search.first)
    if saved := job.checkpoint.recall(name):
        n_done, candidates = saved["n_done"], candidates._replace(word=saved["word"], bits=saved["bits"])
    pace, spent = Pace(job.ranks), 0.0
    while True:
        counts = candidates.counts()[search.target]
        active = np.flatnonzero((search.first + n_done < search.end) & (counts > 0))
        if not len(active):
            return candidates
        rest = search._replace(first=search.first + n_done).take(active)
        seconds_left = tester.backend.search_seconds(rest, counts[active])
        n_left = rest.end - rest.first
        job.progress.update(
            f"{name}: {counts.sum() // (2 if mutual else 1):,} {'edges' if mutual else 'pairs'} left",
            spent / (spent + seconds_left.sum()),
            f"at most {pace.time_left(seconds_left.sum())} more",
        )
        per_set = seconds_left / n_left
        width = _wave_widths(n_done[active], n_left, per_set, job.ranks.size, pace.budget)
        candidates = tester.eliminate(rest._replace(end=rest.first + width).take(width > 0), candidates, mutual)

        n_done = n_done.copy()
        n_done[active] += width
        estimated = float((width * per_set).sum())
        spent += estimated
        pace.finish_step(estimated)
        job.checkpoint.keep(name, {"n_done": n_done, "word": candidates.word, "bits": candidates.bits})


def _wave_widths(n_done: Ints, n_left: Ints, per_set: Floats, n_ranks: int, budget: float) -> Ints:
    """How many sets each target tries next: as many as it has so far. Over the budget, those furthest behind go first."""
    least = max(FIRST_WAVE_SETS, SHORTEST_WAVE_SECONDS * n_ranks / per_set.sum())
    width = np.minimum(np.maximum(n_done, least), np.maximum(budget / per_set, 1))
    width = np.minimum(width, n_left).astype(np.int64)
    turn = np.argsort(n_done, kind="stable")
    seconds = (width * per_set)[turn]
    width[turn[np.cumsum(seconds) - seconds >= budget]] = 0
    return width
