"""What one launch of a counting kernel works on."""

from typing import NamedTuple, Self

import numpy as np

from gpubn.arrays import Array, Ints
from gpubn.backends.cuda.launch import DeviceArray, upload
from gpubn.parallel.partition import Parts

CANDIDATES_PER_WARP = 16
ROWS_PER_WARP = 16


class Groups(NamedTuple):
    """Each entry is sets of one size from one work item; see `Group` in common.cuh."""

    n_sets: Ints
    first_slot: Ints
    n_candidates: Ints
    rows_per_set: Ints
    target: Ints
    pool_start: Ints
    n_free: Ints
    n_fixed: Ints
    first_rank: Ints

    @classmethod
    def for_counting(cls, n_sets: Ints, first_slot: Ints, n_candidates: Ints, rows_per_set: Ints) -> Self:
        """Groups whose sets are already spelt out."""
        unused = np.zeros_like(n_sets)
        return cls(n_sets, first_slot, n_candidates, rows_per_set, unused, unused, unused, unused, unused)

    def take(self, chosen: Array) -> Self:
        return type(self)(*(field[chosen] for field in self))

    def cut(self, parts: Parts) -> Self:
        whole = self.take(parts.item)
        return whole._replace(n_sets=parts.end - parts.first, first_rank=whole.first_rank + parts.first)


class DeviceGroups:
    def __init__(self, groups: Groups) -> None:
        row_tiles = -(-groups.n_sets * groups.rows_per_set // ROWS_PER_WARP)
        n_warps = row_tiles * -(-groups.n_candidates // CANDIDATES_PER_WARP)
        table = np.zeros((len(groups.n_sets) + 1, len(groups) + 2), np.int64)
        for column, sizes in enumerate((groups.n_sets, groups.n_sets * groups.n_candidates, n_warps)):
            np.cumsum(sizes, out=table[1:, column])
        for column, field in enumerate(groups[1:], start=3):
            table[:-1, column] = field
        self.n_sets, self.n_tests, self.n_warps = table[-1, :3].tolist()
        self.arguments = upload(table, np.int64), np.int32(len(groups.n_sets))


class Batch(NamedTuple):
    groups: DeviceGroups
    size: int  # of every set
    sets: DeviceArray
    who: DeviceArray  # the candidate in each slot

    @property
    def arguments(self) -> tuple[object, ...]:
        """Those with which most kernels start."""
        return *self.groups.arguments, self.sets, np.int32(self.size), self.who
