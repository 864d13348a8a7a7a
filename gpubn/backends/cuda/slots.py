"""Launches slots.cu: the candidates of some work items on the GPU, from their listing to their verdicts."""

from typing import NamedTuple

import cupy
import numpy as np

from gpubn.arrays import Floats, Ints, offsets
from gpubn.backends.candidates import Candidates, words_for
from gpubn.backends.cuda.batch import Batch, DeviceGroups, Groups
from gpubn.backends.cuda.launch import THREADS, DeviceArray, kernel, launch, upload
from gpubn.backends.cuda.layout import Layout
from gpubn.backends.interface import ROUGH_MARGIN, ROUGH_SLOPE
from gpubn.backends.subsets import binomials

MOST_ITEMS = 2**16  # an item's number takes 16 bits of a sort key
BYTES_PER_SLOT = 32  # candidate, verdict, score, key, and room to sort the keys
TESTS_PER_THREAD = 8


class SetTables(NamedTuple):
    """What it takes to spell out sets and count their strata."""

    binomials: DeviceArray
    binomial_stride: int
    levels: DeviceArray
    largest_df: int

    @classmethod
    def of(cls, levels: Ints, largest_df: int) -> "SetTables":
        return cls(upload(binomials(len(levels)), np.int64), len(levels) + 1, upload(levels, np.int32), largest_df)


class DevicePairs:
    """`Candidates` on the GPU."""

    def __init__(self, candidates: Candidates) -> None:
        self.words_per_row = words_for(candidates.n_variables)
        self.index = upload(candidates.row_starts(), np.int64), upload(candidates.word, np.int64)
        self.bits = upload(candidates.bits, np.uint64)
        self.survivors = self.bits.copy()  # `bits` must go on matching the counts by which slots are laid out


class Slots:
    def __init__(self, tables: SetTables, pairs: DevicePairs, targets: Ints, n_candidates: Ints) -> None:
        self.first_slot = offsets(n_candidates)
        self._tables, self._pairs, self._n_items = tables, pairs, len(targets)
        self._targets, self._first_slot = upload(targets, np.int64), upload(self.first_slot, np.int64)
        self._who = cupy.empty(int(self.first_slot[-1]), np.int32)
        self.verdicts = cupy.empty(self._who.size, np.uint32)
        items = self._targets, self._first_slot, np.int32(self._n_items)
        stored = *pairs.index, pairs.bits, pairs.words_per_row
        launch(kernel("slots.cu", "list_candidates"), 32 * self._n_items, *items, *stored, self._who, self.verdicts)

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
        ranked: bool,
        dfs: DeviceArray | None = None,
    ) -> None:
        """For the discrete tests. `span` is what `subset_search.count_span` counted, or empty."""
        counted = statistics, np.int32(span.start), np.int32(len(span))
        thresholds = layout.levels, layout.dfs, layout.critical, np.int32(layout.dfs.size), 1 / layout.test.scale
        options = np.int32(ranked), np.int32(dfs is not None), layout.levels if dfs is None else dfs
        n_threads = -(-batch.groups.n_tests // TESTS_PER_THREAD)
        launch(kernel("slots.cu", "judge"), n_threads, *batch.arguments, *counted, *thresholds, *options, self.verdicts)

    def remove_separated(self, mutual: bool) -> None:
        slots = self._targets, self._first_slot, self._who, self.verdicts
        stored = *self._pairs.index, self._pairs.words_per_row, np.int32(mutual), self._pairs.survivors
        launch(kernel("slots.cu", "remove_separated"), THREADS * self._n_items, *slots, *stored)

    def _survivors(self, keep_all: Ints) -> tuple[Ints, DeviceArray, DeviceArray]:
        n_listed = cupy.zeros(self._n_items + 1, np.uint64)
        keys, scores = cupy.empty(self._who.size, np.uint64), cupy.empty(self._who.size, np.float32)
        slots = self._first_slot, upload(keep_all, np.int64), self._who, self.verdicts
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
