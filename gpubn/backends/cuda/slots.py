"""Launches slots.cu: the candidates of some work items on the GPU, from their listing to their verdicts."""

from typing import NamedTuple

import cupy
import numpy as np

from gpubn.arrays import Floats, Ints, Lists, offsets
from gpubn.backends.candidates import Candidates, words_for
from gpubn.backends.cuda.batch import Batch, DeviceGroups, Groups
from gpubn.backends.cuda.launch import THREADS, DeviceArray, kernel, launch, upload
from gpubn.backends.cuda.layout import Layout
from gpubn.backends.interface import ROUGH_MARGIN, ROUGH_SLOPE, UNSEEN
from gpubn.backends.subsets import binomials

MOST_ITEMS = 2**16  # an item's number takes 16 bits of a sort key
BYTES_PER_SLOT = 32  # candidate, verdict, score, key, and room to sort the keys
TESTS_PER_THREAD = 8
SEPARATE, RANK, MEASURE = map(np.int32, range(3))  # see `Verdicts` in common.cuh


class SetTables(NamedTuple):
    """What it takes to spell out sets and count their strata."""

    binomials: DeviceArray
    binomial_stride: int
    levels: DeviceArray
    largest_df: int

    @classmethod
    def of(cls, levels: Ints, largest_df: int) -> "SetTables":
        table = binomials(len(levels))
        return cls(upload(table, np.int64), table.shape[1], upload(levels, np.int32), largest_df)


class DevicePairs:
    """`Candidates` on the GPU."""

    def __init__(self, candidates: Candidates) -> None:
        self.words_per_row = words_for(candidates.n_variables)
        self.index = upload(candidates.row_starts(), np.int64), upload(candidates.word, np.int64)
        self.bits = upload(candidates.bits, np.uint64)
        self.survivors = self.bits.copy()  # `bits` must go on matching the counts by which slots are laid out


class Slots:
    """A slot is one candidate of one item. `judging` are the arguments with which the judging kernels end."""

    judging: tuple[np.int32, DeviceArray, DeviceArray]

    def __init__(self, tables: SetTables, first_slot: Ints, who: DeviceArray) -> None:
        self.first_slot, self._tables, self._who = first_slot, tables, who

    def batch(self, groups: Groups, size: int, pools: DeviceArray) -> Batch:
        """Spell out the groups' sets."""
        on_device, tables = DeviceGroups(groups), self._tables
        sets = cupy.empty(on_device.n_sets * (size + 2), np.int32)
        launch(
            kernel("slots.cu", "list_sets"),
            on_device.n_sets,
            *on_device.arguments,
            np.int32(size),
            pools,
            *tables,
            sets,
        )
        return Batch(on_device, size, sets, self._who)

    def judge(
        self,
        layout: Layout,
        batch: Batch,
        statistics: DeviceArray,
        span: range,
        dfs: DeviceArray | None = None,
    ) -> None:
        """For the discrete tests. `span` is what `subset_search.count_span` counted, or empty."""
        counted = statistics, np.int32(span.start), np.int32(len(span))
        thresholds = layout.levels, layout.dfs, layout.critical, np.int32(layout.dfs.size), 1 / layout.test.scale
        options = np.int32(dfs is not None), layout.levels if dfs is None else dfs
        n_threads = -(-batch.groups.n_tests // TESTS_PER_THREAD)
        launch(kernel("slots.cu", "judge"), n_threads, *batch.arguments, *counted, *thresholds, *options, *self.judging)


class ListedSlots(Slots):
    """Candidates that are measured, not dropped."""

    def __init__(self, tables: SetTables, candidates: Lists) -> None:
        super().__init__(tables, candidates.start, upload(candidates.members, np.int32))
        self._lowest = upload(np.full(self._who.size, UNSEEN), np.int64)
        self._dfs = cupy.zeros(self._who.size, np.int32)
        self.judging = MEASURE, self._dfs, self._lowest

    def lowest_and_dfs(self) -> Ints:
        return np.stack([cupy.asnumpy(self._lowest), cupy.asnumpy(self._dfs)])


class PairSlots(Slots):
    def __init__(self, tables: SetTables, pairs: DevicePairs, targets: Ints, n_candidates: Ints, ranked: bool) -> None:
        super().__init__(tables, offsets(n_candidates), cupy.empty(int(n_candidates.sum()), np.int32))
        self._pairs, self._n_items = pairs, len(targets)
        self._targets, self._first_slot = upload(targets, np.int64), upload(self.first_slot, np.int64)
        self._verdicts = cupy.empty(self._who.size, np.uint32)
        self.judging = RANK if ranked else SEPARATE, self._verdicts, self._targets  # the last goes unused
        items = self._targets, self._first_slot, np.int32(self._n_items)
        stored = *pairs.index, pairs.bits, pairs.words_per_row
        launch(kernel("slots.cu", "list_candidates"), 32 * self._n_items, *items, *stored, self._who, self._verdicts)

    def remove_separated(self, mutual: bool) -> None:
        slots = self._targets, self._first_slot, self._who, self._verdicts
        stored = *self._pairs.index, self._pairs.words_per_row, np.int32(mutual), self._pairs.survivors
        launch(kernel("slots.cu", "remove_separated"), THREADS * self._n_items, *slots, *stored)

    def _survivors(self, keep_all: Ints) -> tuple[Ints, DeviceArray, DeviceArray]:
        n_listed = cupy.zeros(self._n_items + 1, np.uint64)
        keys, scores = cupy.empty(self._who.size, np.uint64), cupy.empty(self._who.size, np.float32)
        slots = self._first_slot, upload(keep_all, np.int64), self._who, self._verdicts
        limits = np.float32(ROUGH_MARGIN), np.float32(ROUGH_SLOPE)
        launch(kernel("slots.cu", "list_survivors"), THREADS * self._n_items, *slots, *limits, n_listed, keys, scores)
        sizes = cupy.asnumpy(n_listed).astype(np.int64)
        return sizes[:-1], keys[: sizes[-1]], scores[: sizes[-1]]

    def shortlists(self, keep_all: Ints) -> tuple[Ints, Ints, Floats]:
        """The lists' sizes, members and rough log p-values."""
        sizes, device_keys, scores = self._survivors(keep_all)
        keys = cupy.asnumpy(device_keys)
        order = np.argsort(keys)
        return sizes, keys[order].astype(np.int32), cupy.asnumpy(scores)[order]

    def strongest_first(self) -> tuple[Ints, Ints, Floats]:
        """The same for all survivors, sorted on the GPU and without the p-values."""
        sizes, keys, _ = self._survivors(np.ones(self._n_items, np.int64))
        members = cupy.empty(keys.size, np.int32)
        if keys.size:
            keys.sort()
            launch(kernel("slots.cu", "candidates_of_keys"), keys.size, keys, keys.size, members)
        return sizes, cupy.asnumpy(members), np.zeros(0, np.float32)
