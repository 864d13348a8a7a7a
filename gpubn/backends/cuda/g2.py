"""The G² test on one GPU."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

import cupy
import numpy as np

from gpubn.arrays import Array, Bits, Codes, Floats, Ints, Lists
from gpubn.backends.candidates import Candidates
from gpubn.backends.cuda import subset_search, sweep, tables
from gpubn.backends.cuda.batch import Batch, DeviceGroups, Groups
from gpubn.backends.cuda.launch import DeviceArray, batch_bytes, upload
from gpubn.backends.cuda.layout import Layout
from gpubn.backends.cuda.plan import Method, plan
from gpubn.backends.cuda.slots import BYTES_PER_SLOT, MOST_ITEMS, DevicePairs, Slots
from gpubn.backends.g2 import G2Test
from gpubn.backends.interface import Search, Shortlists, Tests
from gpubn.parallel.partition import Parts, cut_by_weight, parts_between

Result = TypeVar("Result")
Listed = tuple[Ints, Ints, Floats]

SMALLEST_BATCH_BYTES = 2**14


class CudaG2(G2Test):
    def __init__(
        self,
        codes: Codes,
        levels: Ints,
        alpha: float,
        memory_share: float = 1.0,
        method: Method | None = None,
        tensor_cores: bool = True,
    ) -> None:
        """Uses the current device. `method` and `tensor_cores` let tests and benchmarks reach every kernel."""
        super().__init__(codes, levels, alpha)
        self._method, self._tensor_cores = method, tensor_cores
        self._pools: tuple[Ints, DeviceArray] | None = None
        self.batch_bytes = 0
        self._layout = self._shrinking(lambda: Layout(self, codes))
        self.batch_bytes = batch_bytes(memory_share)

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

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        planned = plan(self._layout, search, n_candidates, range(self.n_variables))
        return np.bincount(planned.item, planned.seconds, len(n_candidates)) + 1e-7

    def test_seconds(self, set_sizes: Ints) -> Floats:
        return tables.seconds_per_test(self._layout, set_sizes, self.typical_cells(set_sizes)) + 5e-7  # the host's part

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
        self, search: Search, candidates: Candidates, mutual: bool, list_: Callable[[Slots, slice], Listed] | None
    ) -> tuple[Bits, Shortlists]:
        pairs, span = DevicePairs(candidates), candidates.span()
        n_candidates = candidates.counts()[search.target]
        if self._pools is None or self._pools[0] is not search.pools.members:  # the waves of a level share theirs
            self._pools = search.pools.members, upload(search.pools.members, np.int32)

        listed = []
        weights = np.maximum(BYTES_PER_SLOT * n_candidates, self.batch_bytes / (MOST_ITEMS - 2))
        for chunk in self._batches(weights, np.ones_like(n_candidates)):
            items = slice(chunk.item[0], chunk.item[-1] + 1)
            slots = Slots(self._layout, pairs, search.target[items], n_candidates[items])
            self._test(slots, search.take(items), self._pools[1], span, ranked=list_ is not None)
            slots.remove_separated(mutual)
            if list_:
                listed.append(list_(slots, items))
        self.tests_run += int(((search.end - search.first) * n_candidates).sum())
        return cupy.asnumpy(pairs.survivors), Shortlists.join(listed)

    def _batches(self, n_bytes: Floats, pieces: Ints) -> Iterator[Parts]:
        cuts = cut_by_weight(n_bytes, pieces, int(n_bytes.sum() // self.batch_bytes) + 1)
        return (parts_between(pieces, first, end) for first, end in itertools.pairwise(np.unique(cuts).tolist()))

    def _test(self, slots: Slots, search: Search, pools: DeviceArray, span: range, ranked: bool) -> None:
        n_candidates = np.diff(slots.first_slot)
        planned = plan(self._layout, search, n_candidates, span, self._method)
        item, target = planned.item, search.target[planned.item]
        all_groups = Groups(
            n_sets=planned.n_sets,
            first_slot=slots.first_slot[item],
            n_candidates=n_candidates[item],
            rows_per_set=subset_search.rows_per_set(planned.n_sets, planned.strata),
            target=target,
            pool_start=search.pools.start[target],
            n_free=search.n_free[item],
            n_fixed=search.n_fixed[item],
            first_rank=planned.first_rank,
        )
        kinds = planned.size * len(Method) + planned.method
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            size, method = kind // len(Method), Method(kind % len(Method))
            groups, counted = all_groups.take(kinds == kind), span if method == Method.SPAN_PLANES else range(0)
            per_set = 8 * np.maximum(groups.n_candidates, len(counted)) + 4 * (size + 2 + groups.rows_per_set)
            if method == Method.SWEEP:
                per_set += sweep.bytes_per_set(self._layout, span, size)
            for parts in self._batches(per_set * groups.n_sets.astype(np.float64), groups.n_sets):
                batch = slots.batch(groups.cut(parts), size, pools)
                slots.judge(batch, self._count(batch, method, span), counted, ranked)

    def _count(self, batch: Batch, method: Method, span: range) -> DeviceArray:
        layout = self._layout
        if method == Method.TABLES:
            return tables.count(layout, batch, self.batch_bytes)
        if method == Method.SPAN_PLANES:
            return subset_search.count_span(layout, batch, span, self._tensor_cores)
        if method == Method.SWEEP:
            statistics = sweep.count(layout, batch, span)
        else:
            statistics = subset_search.count(layout, batch, self._tensor_cores)
        return tables.count(layout, batch, self.batch_bytes, redo=statistics) if self.has_unpacked else statistics

    def statistics(self, tests: Tests) -> Ints:
        return self._shrinking(lambda: self._statistics(tests))

    def _statistics(self, tests: Tests) -> Ints:
        out, sizes, df = np.zeros(len(tests.x), np.int64), tests.given.sizes, self.degrees_of_freedom(tests)
        useful = df <= self.largest_df
        for size in np.flatnonzero(np.bincount(sizes[useful])).tolist():
            alike = np.flatnonzero(useful & (sizes == size))
            for chosen in np.array_split(alike, len(alike) * (128 + 4 * size) // self.batch_bytes + 1):
                given = tests.given.members[tests.given.start[chosen, None] + np.arange(size)]
                sets = np.column_stack([tests.x[chosen], self.levels[given].prod(1), given])
                ones = np.ones_like(chosen)
                groups = DeviceGroups(Groups.for_counting(ones, np.arange(len(chosen)), ones, ones))
                batch = Batch(groups, size, upload(sets, np.int32), upload(tests.y[chosen], np.int32))
                out[chosen] = cupy.asnumpy(tables.count(self._layout, batch, self.batch_bytes))
        return out
