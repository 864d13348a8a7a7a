"""Launches sweep.cu."""

import cupy
import numpy as np

from gpubn.arrays import Floats
from gpubn.backends.cuda.batch import Batch
from gpubn.backends.cuda.launch import DeviceArray, kernel, launch
from gpubn.backends.cuda.layout import TILE, Layout

SORT_THREADS = 256


def _tiles_of(layout: Layout, span: range) -> range:
    first_plane = layout.test.first_plane
    first = min(int(first_plane[span.start]), layout.n_planes - 1) // TILE
    return range(first, max(-(-int(first_plane[span.stop]) // TILE), first + 1))


def seconds_per_set(layout: Layout, span: range, cells: Floats) -> Floats:
    n_planes, n_rows = len(_tiles_of(layout, span)) * TILE, layout.n_rows
    return n_planes * (5e-14 * n_rows + 7e-13 * np.minimum(cells, n_rows) + 2e-11) + 4e-11 * (n_rows + cells) + 1e-8


def bytes_per_set(layout: Layout, span: range, size: int) -> int:
    return 4 * (layout.n_rows + layout.most_cells(size + 1)) + 8 * TILE * len(_tiles_of(layout, span))


def count(layout: Layout, batch: Batch, span: range) -> DeviceArray:
    """All candidates lie within `span`."""
    n_sets, tiles, max_cells = batch.groups.n_sets, _tiles_of(layout, span), layout.most_cells(batch.size + 1)
    sets, n_rows = (batch.sets, np.int32(batch.size)), np.int32(layout.n_rows)

    cell_ends, ones_sums = cupy.zeros(n_sets * max_cells, np.int32), cupy.zeros(n_sets, np.int64)
    orders = cupy.empty(n_sets * layout.n_rows, np.int32)
    table = layout.codes, layout.code_stride, n_rows, layout.levels, layout.xlogx
    sort_rows = kernel("sweep.cu", "sort_rows")
    launch(sort_rows, n_sets * SORT_THREADS, *sets, *table, max_cells, cell_ends, orders, ones_sums, block=SORT_THREADS)

    plane_sums = cupy.empty(n_sets * len(tiles) * TILE, np.int64)
    sorted_rows = n_rows, cell_ends, max_cells, orders
    arguments = *sets, layout.levels, layout.tiles, tiles.start, *sorted_rows, layout.xlogx, plane_sums
    kernel("sweep.cu", "sweep")((n_sets, len(tiles)), (TILE // 32,), arguments)

    statistics = cupy.empty(batch.groups.n_tests, np.int64)
    candidates = *batch.arguments, layout.first_plane, layout.packed_levels
    sums = plane_sums, tiles.start, len(tiles), ones_sums
    launch(kernel("sweep.cu", "add_planes"), batch.groups.n_tests, *candidates, *sums, statistics)
    return statistics
