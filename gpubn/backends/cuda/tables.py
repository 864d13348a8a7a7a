"""Launches tables.cu."""

import cupy
import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cuda.batch import Batch
from gpubn.backends.cuda.launch import DeviceArray, kernel, launch
from gpubn.backends.cuda.layout import Layout

SHARED_CELLS = 6144
MOST_BLOCKS = 2048  # about twice what the largest card runs at once


def seconds_per_test(layout: Layout, size: Ints, cells: Floats) -> Floats:
    return (layout.n_rows * (0.3 + 0.06 * size) + 0.3 * cells * layout.test.typical_levels + 400) / 2.3e11


def launch_shape(layout: Layout, batch: Batch, spare_bytes: int) -> tuple[int, int, tuple[object, ...]]:
    """For a kernel whose blocks fill tables: its threads, their number per block, and its first arguments."""
    max_cells = layout.most_cells(batch.size + 2)
    max_cells = 1 if max_cells <= SHARED_CELLS else max_cells
    n_blocks = max(1, min(batch.groups.n_tests, MOST_BLOCKS, spare_bytes // (4 * max_cells)))
    block = 32 if layout.n_rows <= 512 else 128 if layout.n_rows < 32768 else 512
    table = (
        layout.codes,
        layout.code_stride,
        np.int32(layout.n_rows),
        layout.levels,
        layout.xlogx,
        layout.test.largest_df,
    )
    return n_blocks * block, block, (*batch.arguments, *table, cupy.empty(n_blocks * max_cells, np.int32), max_cells)


def count(layout: Layout, batch: Batch, spare_bytes: int, redo: DeviceArray | None = None) -> DeviceArray:
    """Given statistics to `redo`, count only the tests of variables that have no planes."""
    statistics = cupy.empty(batch.groups.n_tests, np.int64) if redo is None else redo
    n_threads, block, arguments = launch_shape(layout, batch, spare_bytes)
    unpacked = layout.packed_levels, np.int32(redo is not None)
    launch(kernel("tables.cu", "count_tables"), n_threads, *arguments, *unpacked, statistics, block=block)
    return statistics
