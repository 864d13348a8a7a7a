"""What every test's CUDA back end shares: cutting a request into batches that fit the free memory."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TypeVar

import cupy
import numpy as np

from gpubn.arrays import Array, Bits, Floats, Ints, Lists
from gpubn.backends.candidates import Candidates
from gpubn.backends.cuda.batch import Batch, Groups
from gpubn.backends.cuda.launch import DeviceArray, upload
from gpubn.backends.cuda.slots import BYTES_PER_SLOT, MOST_ITEMS, DevicePairs, ListedSlots, PairSlots, SetTables, Slots
from gpubn.backends.interface import Search, Shortlists
from gpubn.backends.subsets import subset_sizes
from gpubn.parallel.partition import Parts, cut_by_weight, parts_between

Result = TypeVar("Result")
Listed = tuple[Ints, Ints, Floats]

SMALLEST_BATCH_BYTES = 2**14


def groups_by_size(search: Search, n_candidates: Ints, first_slot: Ints) -> tuple[Ints, Ints, Groups]:
    """Split the items where the size of their subsets changes. Returns each group's item and number of free members."""
    item, parts = search.by_size(n_candidates > 0)
    n_free = parts.n_free
    size, rank = subset_sizes(n_free, parts.first)
    pools = parts.target, parts.pool_start, n_free, parts.n_fixed
    return (
        item,
        size,
        Groups(parts.end - parts.first, first_slot[item], n_candidates[item], np.ones_like(item), *pools, rank),
    )


class CudaSearches(ABC):
    """The searches of `interface.Backend`, around the kernels that judge a batch."""

    tests_run: int
    set_tables: SetTables
    batch_bytes = 0
    _pools: tuple[Ints, DeviceArray] | None = None

    @abstractmethod
    def _test(self, slots: Slots, search: Search, pools: DeviceArray, span: range) -> None:
        """Give the slots their verdicts. All candidates lie within `span`."""

    def _shrinking(self, attempt: Callable[[], Result]) -> Result:
        """Other programs can take memory at any time. Requests change no state, so they can start again, smaller."""
        while True:
            try:
                return attempt()
            except cupy.cuda.memory.OutOfMemoryError:
                if self.batch_bytes <= SMALLEST_BATCH_BYTES:
                    raise
            self.batch_bytes //= 2
            cupy.get_default_memory_pool().free_all_blocks()

    def eliminate(self, search: Search, candidates: Candidates, mutual: bool) -> Bits:
        return self._shrinking(lambda: self._search(search, candidates, mutual, None))[0]

    def shortlist(self, search: Search, candidates: Candidates, keep_all: Array) -> tuple[Bits, Shortlists]:
        return self._shrinking(
            lambda: self._search(search, candidates, False, lambda slots, items: slots.shortlists(keep_all[items]))
        )

    def order(self, search: Search, candidates: Candidates) -> tuple[Bits, Lists]:
        bits, listed = self._shrinking(
            lambda: self._search(search, candidates, False, lambda slots, _: slots.strongest_first())
        )
        return bits, listed.lists

    def _search(
        self, search: Search, candidates: Candidates, mutual: bool, list_: Callable[[PairSlots, slice], Listed] | None
    ) -> tuple[Bits, Shortlists]:
        pairs, span = DevicePairs(candidates), candidates.span()
        n_candidates = candidates.counts()[search.target]
        listed = []
        for items in self._chunks(n_candidates):
            slots = PairSlots(self.set_tables, pairs, search.target[items], n_candidates[items], list_ is not None)
            self._test(slots, search.take(items), self._on_device(search.pools), span)
            slots.remove_separated(mutual)
            if list_:
                listed.append(list_(slots, items))
        self.tests_run += int(((search.end - search.first) * n_candidates).sum())
        return cupy.asnumpy(pairs.survivors), Shortlists.join(listed)

    def lowest_integers(self, search: Search, candidates: Lists) -> Ints:
        def attempt() -> Ints:
            found = [np.zeros((2, 0), np.int64)]
            for items in self._chunks(candidates.sizes):
                part = candidates.within(items)
                span = range(int(part.members.min(initial=2**31 - 1)), int(part.members.max(initial=0)) + 1)
                slots = ListedSlots(self.set_tables, part)
                if len(span):
                    self._test(slots, search.take(items), self._on_device(search.pools), span)
                found.append(slots.lowest_and_dfs())
            return np.hstack(found)

        self.tests_run += int(((search.end - search.first) * candidates.sizes).sum())
        return self._shrinking(attempt)

    def _on_device(self, pools: Lists) -> DeviceArray:
        if self._pools is None or self._pools[0] is not pools.members:  # the waves of a level share theirs
            self._pools = pools.members, upload(pools.members, np.int32)
        return self._pools[1]

    def _chunks(self, n_candidates: Ints) -> Iterator[slice]:
        """Ranges of items whose slots fit the memory."""
        weights = np.maximum(BYTES_PER_SLOT * n_candidates, self.batch_bytes / (MOST_ITEMS - 2))
        return (slice(chunk.item[0], chunk.item[-1] + 1) for chunk in self._cut(weights, np.ones_like(n_candidates)))

    def _cut(self, n_bytes: Array, pieces: Ints) -> Iterator[Parts]:
        cuts = cut_by_weight(n_bytes, pieces, int(n_bytes.sum() // self.batch_bytes) + 1)
        return (parts_between(pieces, first, end) for first, end in itertools.pairwise(np.unique(cuts).tolist()))

    def _batches(
        self, slots: Slots, groups: Groups, size: int, pools: DeviceArray, per_set: Ints | int
    ) -> Iterator[Batch]:
        """Sets of one size, which each take `per_set` bytes beyond a statistic per candidate."""
        n_bytes = per_set + 8.0 * groups.n_candidates + 4 * (size + 2 + groups.rows_per_set)
        return (
            slots.batch(groups.cut(parts), size, pools) for parts in self._cut(n_bytes * groups.n_sets, groups.n_sets)
        )

    def _batches_by_size(
        self, slots: Slots, search: Search, pools: DeviceArray, per_set: Callable[[int], int]
    ) -> Iterator[Batch]:
        item, n_chosen, groups = groups_by_size(search, np.diff(slots.first_slot), slots.first_slot)
        sizes = n_chosen + search.n_fixed[item]
        for size in np.unique(sizes).tolist():
            yield from self._batches(slots, groups.take(sizes == size), size, pools, per_set(size))
