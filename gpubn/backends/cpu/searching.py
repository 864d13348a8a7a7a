"""What every test's CPU back end shares: threads, and the way through a work item's conditioning sets."""

import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpubn.arrays import Array, Bits, Floats, Ints, Lists, offsets
from gpubn.backends.candidates import Candidates, words_for
from gpubn.backends.cpu import slots
from gpubn.backends.cpu.arithmetic import first_at_least
from gpubn.backends.cpu.jit import inline
from gpubn.backends.cpu.slots import AnySlots, Listed, Pairs, Ranking
from gpubn.backends.cpu.workers import Workers
from gpubn.backends.interface import Search, Shortlists
from gpubn.backends.subsets import binomials, subset_sizes

CYCLE = 3e-10  # seconds
_NO_RANKING = Ranking(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))
_NO_PAIRS = Pairs(0, np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), False)
_NOT_LISTED = Listed(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros((2, 0), np.int64))


class Items(NamedTuple):
    """A `Search` as numba needs it."""

    pool: Ints  # all members
    pool_start: Ints
    n_free: Ints
    target: Ints
    n_fixed: Ints
    first_size: Ints
    first_rank: Ints
    n_sets: Ints
    binomials: Ints


def _items(search: Search) -> Items:
    n_free = search.n_free
    pools, firsts = (search.pools.members, search.pool_start, n_free), subset_sizes(n_free, search.first)
    table = binomials(int(n_free.max(initial=0)))
    return Items(*pools, search.target, search.n_fixed, *firsts, search.end - search.first, table)


Kernel = Callable[[Items, Pairs, Listed, Ranking, int, int], int]


@inline
def first_set(items: Items, scratch: AnySlots, item: int) -> tuple[int, int]:
    """Put the fixed members in the set, and find the first subset. Returns the pool's start and free length."""
    start, n_fixed, rank = items.pool_start[item], items.n_fixed[item], items.first_rank[item]
    n_free = items.n_free[item]
    for i in range(n_fixed):
        scratch.given[i] = items.pool[start + n_free + i]
    for k in range(items.first_size[item], 0, -1):
        scratch.positions[k - 1] = first_at_least(items.binomials[k], k, n_free, rank + 1) - 1
        rank -= items.binomials[k, scratch.positions[k - 1]]
    return start, n_free


@inline
def fill_set(items: Items, scratch: AnySlots, start: int, n_fixed: int, n_chosen: int) -> int:
    """Add the current subset, so that the member that changes fastest comes last. Returns the set's size."""
    for i in range(n_chosen):
        scratch.given[n_fixed + n_chosen - 1 - i] = items.pool[start + scratch.positions[i]]
    return n_fixed + n_chosen


@inline
def next_subset(positions: Ints, size: int, n_free: int) -> int:
    """Step to the next subset in the order of `subsets`, and return its size."""
    for i in range(size):
        if positions[i] + 1 < (positions[i + 1] if i + 1 < size else n_free):
            positions[i] += 1
            return size
        positions[i] = i
    positions[size] = size
    return size + 1


def search_with(judge: Callable[[Any, Any, int, int, int, bool, bool, bool], None]) -> Callable[..., int]:
    """The search for a test that needs no shortcuts across sets.

    `judge(data, scratch, x, size, n_slots, moved, ranked, exact)` tests one set. It fills the slots' statistics, df
    and critical values, and raises their `weakest` if `ranked`. `moved` says that the slots changed since its last
    call. Unless `exact`, a statistic need only lie on the right side of its critical value.
    """

    @inline
    def search(
        data: Any, scratch: AnySlots, items: Items, pairs: Pairs, listed: Listed, ranking: Ranking, first: int, end: int
    ) -> int:
        n_tests, n_listed, ranked, measured = 0, 0, len(ranking.n_listed) > 0, len(listed.start) > 0
        for item in range(first, end):
            x, n_chosen, n_left = items.target[item], items.first_size[item], items.n_sets[item]
            start, n_free = first_set(items, scratch, item)
            n_live = n_slots = slots.load_slots(pairs, listed, scratch, item, x)
            while n_left and n_live:
                moved = n_left == items.n_sets[item] or slots.are_sparse(n_live, n_slots)
                n_slots = slots.compact_slots(scratch, n_slots) if moved else n_slots
                size = fill_set(items, scratch, start, items.n_fixed[item], n_chosen)
                judge(data, scratch, x, size, n_slots, moved, ranked, ranked or measured)
                n_tests, n_left = n_tests + n_live, n_left - 1
                n_live -= slots.conclude(pairs, measured, scratch, x, size, n_slots)
                n_chosen = next_subset(scratch.positions, n_chosen, n_free)
            if ranked and n_live:
                n_listed = slots.list_survivors(scratch, ranking, item, n_slots, n_listed)
            elif measured:
                slots.list_lowest(scratch, listed, item, n_slots)
        return n_tests

    return search


class CpuSearches(ABC):
    """The searches of `interface.Backend`, around one kernel."""

    n_variables: int
    tests_run: int

    def start_threads(self, n_threads: int) -> None:
        self._workers, self._per_thread = Workers(n_threads), threading.local()

    @abstractmethod
    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats: ...

    @abstractmethod
    def _kernel_for(self, search: Search, n_candidates: Ints) -> Kernel:
        """A function that runs a range of items on the calling thread, and returns the number of tests."""

    def eliminate(self, search: Search, candidates: Candidates, mutual: bool) -> Bits:
        return self._search(search, candidates, mutual, None, in_order=False)[0]

    def shortlist(self, search: Search, candidates: Candidates, keep_all: Array) -> tuple[Bits, Shortlists]:
        return self._search(search, candidates, False, keep_all.astype(np.int64), in_order=False)

    def order(self, search: Search, candidates: Candidates) -> tuple[Bits, Lists]:
        bits, listed = self._search(search, candidates, False, np.ones_like(search.target), in_order=True)
        return bits, listed.lists

    def lowest_integers(self, search: Search, candidates: Lists) -> Ints:
        listed, n_candidates = Listed(*candidates, np.empty((2, len(candidates.members)), np.int64)), candidates.sizes
        run = functools.partial(self._kernel_for(search, n_candidates), _items(search), _NO_PAIRS, listed, _NO_RANKING)
        self.tests_run += sum(self._workers.map(run, self.search_seconds(search, n_candidates)))
        return listed.lowest

    def _search(
        self, search: Search, candidates: Candidates, mutual: bool, keep_all: Ints | None, in_order: bool
    ) -> tuple[Bits, Shortlists]:
        n, bits, n_candidates = self.n_variables, candidates.bits.copy(), candidates.counts()[search.target]
        items = _items(search)
        pairs = Pairs(words_for(n), candidates.row_starts(), candidates.word, bits.view(np.int64), mutual)
        kernel, n_listed = self._kernel_for(search, n_candidates), np.zeros_like(search.target)

        def run(first: int, end: int) -> tuple[int, tuple[Ints, Ints, Floats]]:
            ranking = _NO_RANKING
            if keep_all is not None:
                room = n_candidates[first:end].sum()
                ranking = Ranking(keep_all, n_listed, np.empty(room, np.int32), np.empty(room, np.float32))
            n_tests, sizes = kernel(items, pairs, _NOT_LISTED, ranking, first, end), n_listed[first:end]
            members, scores = ranking.members[: sizes.sum()], ranking.rough_log_p[: sizes.sum()]
            if in_order:
                return n_tests, (sizes, _strongest_first(sizes, members, scores), _NO_RANKING.rough_log_p)
            return n_tests, (sizes, members.copy(), scores.copy())

        results = self._workers.map(run, self.search_seconds(search, n_candidates))
        self.tests_run += sum(n_tests for n_tests, _ in results)
        return bits, Shortlists.join([listed for _, listed in results])


def _strongest_first(sizes: Ints, members: Ints, rough_log_p: Floats) -> Ints:
    """Sort each list. The scores are negative, so inverting their bits gives integers in the same order."""
    keys = (~rough_log_p.view(np.uint32)).astype(np.uint64) << np.uint64(32) | members.view(np.uint32)
    for part in np.split(keys, offsets(sizes)[1:-1]):
        part.sort()
    return keys.astype(np.int32)
