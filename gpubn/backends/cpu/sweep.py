"""G² of one target and set against every variable, at a cost that grows little with the size of the set.

Rows are sorted by cell, and all planes are summed down each cell at once. For every plane, the sweep gives
the sum over strata of [ sum over cells of f(count) - f(stratum's count) ]. Half of G² is the total of that over a
candidate's levels, less the same for its plane of present values.
"""

import numpy as np

from gpubn.arrays import Ints
from gpubn.backends.cpu.jit import inline, routine
from gpubn.backends.cpu.lanes import WIDTH, Lanes, load, look_up, prefetch, splat, store, union
from gpubn.backends.cpu.layout import TILE, Layout, Scratch
from gpubn.backends.g2 import MAX_PACKED_LEVELS, ONES_PLANE

ADD, SUBTRACT = np.bool_(False), np.bool_(True)  # numba would compile a copy of the callee for each Python literal
NIBBLE_ONES, LOW_NIBBLES = 0x1111111111111111, 0x0F0F0F0F0F0F0F0F
Bytes = tuple[Lanes, ...]  # eight vectors: byte t of vector q counts bit 8 t + q


@inline
def _sort_rows(scratch: Scratch, n_cells: int) -> None:
    """Fill `order`, and leave the end of each cell in `counts`."""
    ends, cell_of_row = scratch.counts, scratch.cell_of_row
    for cell in range(n_cells + 1):
        ends[cell] = 0
    for row in range(len(cell_of_row)):
        ends[cell_of_row[row]] += 1
    start = 0
    for cell in range(n_cells + 1):
        start, ends[cell] = start + ends[cell], start
    for row in range(len(cell_of_row)):
        scratch.order[ends[cell_of_row[row]]] = row
        ends[cell_of_row[row]] += 1


@inline
def _sum_rows(tiles: Ints, at: int, order: Ints, first: int, end: int) -> Bytes:
    """Count each bit of a tile over at most 255 rows. A nibble holds 15, so nibbles go into bytes every 15 rows."""
    ones, low, four = splat(NIBBLE_ONES), splat(LOW_NIBBLES), splat(4)
    b0 = b1 = b2 = b3 = b4 = b5 = b6 = b7 = splat(0)
    while first < end:
        n0 = n1 = n2 = n3 = splat(0)
        for i in range(first, min(first + 15, end)):
            row = load(tiles, at + order[np.uint64(i)] * WIDTH)
            prefetch(tiles, at + (len(order) + i) * WIDTH)  # the next tile, whose shuffled rows would each miss
            n0, n1 = n0 + (row & ones), n1 + (row >> splat(1) & ones)
            n2, n3 = n2 + (row >> splat(2) & ones), n3 + (row >> splat(3) & ones)
        b0, b1, b2, b3 = b0 + (n0 & low), b1 + (n1 & low), b2 + (n2 & low), b3 + (n3 & low)
        b4, b5 = b4 + (n0 >> four & low), b5 + (n1 >> four & low)
        b6, b7 = b6 + (n2 >> four & low), b7 + (n3 >> four & low)
        first += 15
    return b0, b1, b2, b3, b4, b5, b6, b7


@inline
def _add_terms(xlogx: Ints, sums: Ints, at: int, counts: Bytes, largest: int, subtract: np.bool_) -> None:
    for q in range(8):
        packed = counts[q]
        for t in range(8):
            term = look_up(xlogx, packed >> splat(8 * t) & splat(255), largest)
            position = at + (8 * t + q) * WIDTH
            store(sums, position, load(sums, position) - term if subtract else load(sums, position) + term)


@routine
def _add_rows(
    xlogx: Ints, tiles: Ints, order: Ints, wide: Ints, sums: Ints, tile: int, first: int, end: int, subtract: np.bool_
) -> None:
    """Add or subtract f(count over a range of the sorted rows), for every plane of a tile."""
    at, sums_at = tile * len(order) * WIDTH, tile * TILE
    if end - first <= 255:
        counts = _sum_rows(tiles, at, order, first, end)
        seen = union(counts[0] | counts[1] | counts[2] | counts[3] | counts[4] | counts[5] | counts[6] | counts[7])
        # Constant bounds let the compiler choose the look-up outside the loop.
        if not seen & ~0x0F0F0F0F0F0F0F0F:
            _add_terms(xlogx, sums, sums_at, counts, 15, subtract)
        elif not seen & ~0x1F1F1F1F1F1F1F1F:
            _add_terms(xlogx, sums, sums_at, counts, 31, subtract)
        else:
            _add_terms(xlogx, sums, sums_at, counts, 255 if seen & ~0x3F3F3F3F3F3F3F3F else 63, subtract)
        return
    for i in range(TILE):
        wide[i] = 0
    for start in range(first, end, 255):
        counts = _sum_rows(tiles, at, order, start, min(start + 255, end))
        for q in range(8):
            for t in range(8):
                position = (8 * t + q) * WIDTH
                store(wide, position, load(wide, position) + (counts[q] >> splat(8 * t) & splat(255)))
    for i in range(TILE):
        term = xlogx[np.uint64(wide[i])]
        sums[np.uint64(sums_at + i)] += -term if subtract else term


@inline
def _sweep_tile(layout: Layout, tiles: Ints, scratch: Scratch, tile: int, x_levels: int, n_cells: int) -> None:
    xlogx, order, wide, sums, ends = layout.xlogx, scratch.order, scratch.margins, scratch.sums, scratch.counts
    for plane in range(tile * TILE, (tile + 1) * TILE):
        sums[plane] = 0
    first = 0
    for first_cell in range(0, n_cells, x_levels):
        start, end, varies = first, ends[first_cell + x_levels - 1], False
        for cell in range(first_cell, first_cell + x_levels):
            size = ends[cell] - start
            if 0 < size < end - first:  # a stratum in which x is constant adds exactly 0
                varies = True
                if size > 1:
                    _add_rows(xlogx, tiles, order, wide, sums, tile, start, start + size, ADD)
            start += size
        if varies:
            _add_rows(xlogx, tiles, order, wide, sums, tile, first, start, SUBTRACT)
        first = start


@routine
def sweep_statistics(layout: Layout, tiles: Ints, scratch: Scratch, x: int, n_slots: int, n_cells: int) -> None:
    """Fill `scratch.statistic`, once the cells are labelled. Candidates ascend, and so do their tiles."""
    _sort_rows(scratch, n_cells)
    _sweep_tile(layout, tiles, scratch, ONES_PLANE // TILE, layout.levels[x], n_cells)
    next_tile = ONES_PLANE // TILE + 1
    for slot in range(n_slots):
        y = scratch.who[slot]
        if y >= 0 and layout.levels[y] <= MAX_PACKED_LEVELS:
            first_plane, last_plane = layout.first_plane[y], layout.first_plane[y + 1] - 1
            for tile in range(max(next_tile, first_plane // TILE), last_plane // TILE + 1):
                _sweep_tile(layout, tiles, scratch, tile, layout.levels[x], n_cells)
                next_tile = tile + 1
            statistic = -scratch.sums[last_plane if layout.incomplete[y] else ONES_PLANE]
            for plane in range(first_plane, first_plane + layout.levels[y]):
                statistic += scratch.sums[plane]
            scratch.statistic[slot] = statistic
