"""G² on bit planes, for small conditioning sets: a count is the popcount of a cell's mask AND a level's plane."""

import numpy as np

from gpubn.arrays import Ints
from gpubn.backends.cpu.jit import inline, routine, signed
from gpubn.backends.cpu.lanes import WIDTH, Lanes, less, load, look_up, popcount, splat, store, total
from gpubn.backends.cpu.layout import MAX_MASKS, Layout, Scratch
from gpubn.backends.g2 import MAX_PACKED_LEVELS, ONES_PLANE, ZERO_PLANE

# Rounding can make a stratum's share of G² negative, by far less than this many units per row.
ROUNDING_PER_ROW = 128
VARYING = signed(2)  # the cells that a stratum needs to add anything to a test


@inline
def fits_planes(layout: Layout, scratch: Scratch, x: int, size: int, n_cells: int) -> bool:
    fits = n_cells <= MAX_MASKS and layout.levels[x] <= MAX_PACKED_LEVELS
    for i in range(size):
        fits &= layout.levels[scratch.given[i]] <= MAX_PACKED_LEVELS
    return fits


@routine
def pack_blocks(layout: Layout, scratch: Scratch, who: Ints, n_slots: int) -> None:
    """Interleave the planes of the variables in `who`, a lane each.

    The last level is left out: its count is the cell's size less the others. A block with missing values starts
    with the planes that give those sizes.
    """
    n_words, at = layout.n_words, 0
    for block in range(n_slots // WIDTH):
        levels, incomplete = 0, False
        for slot in range(block * WIDTH, (block + 1) * WIDTH):
            y = who[slot]
            if y >= 0 and layout.levels[y] <= MAX_PACKED_LEVELS:
                levels, incomplete = max(levels, layout.levels[y]), incomplete | layout.incomplete[y]
        scratch.block_start[block], scratch.block_levels[block] = at, levels
        scratch.block_incomplete[block] = incomplete
        for level in range(-1 if incomplete else 0, levels - 1):
            for lane in range(WIDTH):
                y, plane = who[block * WIDTH + lane], ZERO_PLANE
                if y >= 0 and level < layout.levels[y] <= MAX_PACKED_LEVELS:
                    if level >= 0:
                        plane = layout.first_plane[y] + level
                    else:
                        plane = layout.first_plane[y + 1] - 1 if layout.incomplete[y] else ONES_PLANE
                for word in range(n_words):
                    source = np.uint64(plane * layout.stride + word)
                    scratch.blocks[np.uint64(at + word * WIDTH + lane)] = layout.planes[source]
            at += n_words * WIDTH


@inline
def _intersect(layout: Layout, scratch: Scratch, source: int, plane: int, target: int) -> int:
    """Mask `target` becomes mask `source` AND a plane; returns its number of rows."""
    stride, size = layout.stride, splat(0)
    for word in range(0, stride, WIDTH):
        mask = load(scratch.masks, source * stride + word) & load(layout.planes, plane * stride + word)
        store(scratch.masks, target * stride + word, mask)
        size += popcount(mask)
    return total(size)


@inline
def build_masks(layout: Layout, scratch: Scratch, x: int, size: int, fewest: int) -> int:
    """Leave the masks of the cells at the start of `scratch.masks`, by stratum, and return the number of strata.

    Empty cells are left out, and so are strata with under `fewest` others.
    """
    source = MAX_MASKS if size % 2 == 0 else 0  # the two halves alternate, and the last step fills the first
    for word in range(0, layout.stride, WIDTH):
        store(scratch.masks, source * layout.stride + word, load(layout.planes, ONES_PLANE * layout.stride + word))
    n_masks = 1
    for i in range(size):
        variable, target = scratch.given[i], MAX_MASKS - source
        n_split = 0
        for mask in range(source, source + n_masks):
            for level in range(layout.levels[variable]):
                plane = layout.first_plane[variable] + level
                n_split += _intersect(layout, scratch, mask, plane, target + n_split) >= fewest
        source, n_masks = target, n_split

    n_cells, n_strata = 0, 0
    for mask in range(source, source + n_masks):
        first_cell = n_cells
        for level in range(layout.levels[x]):
            scratch.cell_size[n_cells] = _intersect(layout, scratch, mask, layout.first_plane[x] + level, n_cells)
            n_cells += scratch.cell_size[n_cells] > 0
        if n_cells - first_cell >= fewest:
            scratch.stratum_end[n_strata] = n_cells
            n_strata += 1
        else:
            n_cells = first_cell
    return n_strata


@inline
def count_block(layout: Layout, scratch: Scratch, cell: int, at: int) -> Lanes:
    count = splat(0)
    for word in range(layout.n_words):
        mask = splat(scratch.masks[np.uint64(cell * layout.stride + word)])
        count += popcount(mask & load(scratch.blocks, at + word * WIDTH))
    return count


@inline
def _count_two(layout: Layout, scratch: Scratch, cell: int, at: int) -> tuple[Lanes, Lanes]:
    first, second = splat(0), splat(0)
    for word in range(layout.n_words):
        mask = splat(scratch.masks[np.uint64(cell * layout.stride + word)])
        first += popcount(mask & load(scratch.blocks, at + word * WIDTH))
        second += popcount(mask & load(scratch.blocks, at + (layout.n_words + word) * WIDTH))
    return first, second


@inline
def _ternary_stratum(layout: Layout, scratch: Scratch, at: int, first_cell: int, end_cell: int) -> Lanes:
    """The usual case, three levels and nothing missing, with the margins in registers."""
    xlogx, share, low, middle, n_rows, without_y = layout.xlogx, splat(0), splat(0), splat(0), 0, 0
    for cell in range(first_cell, end_cell):
        size = scratch.cell_size[cell]
        first, second = _count_two(layout, scratch, cell, at)
        share += look_up(xlogx, first, size) + look_up(xlogx, second, size)
        share += look_up(xlogx, splat(size) - first - second, size)
        low, middle, n_rows = low + first, middle + second, n_rows + size
        without_y -= xlogx[np.uint64(size)]
    share -= look_up(xlogx, low, n_rows) + look_up(xlogx, middle, n_rows)
    share -= look_up(xlogx, splat(n_rows) - low - middle, n_rows)
    return share + splat(without_y + xlogx[np.uint64(n_rows)])


@inline
def _any_stratum(layout: Layout, scratch: Scratch, block: int, first_cell: int, end_cell: int) -> Lanes:
    xlogx, margins, levels = layout.xlogx, scratch.margins, scratch.block_levels[block]
    share, present, n_rows = splat(0), splat(0), 0
    for level in range(levels):
        store(margins, level * WIDTH, splat(0))
    for cell in range(first_cell, end_cell):
        size, at = scratch.cell_size[cell], scratch.block_start[block]
        if scratch.block_incomplete[block]:
            rest = count_block(layout, scratch, cell, at)
            share -= look_up(xlogx, rest, size)
            at += layout.n_words * WIDTH
        else:
            rest = splat(size)
            share -= splat(xlogx[np.uint64(size)])
        present, n_rows = present + rest, n_rows + size
        for level in range(levels):
            count = (
                count_block(layout, scratch, cell, at + level * layout.n_words * WIDTH) if level < levels - 1 else rest
            )
            share += look_up(xlogx, count, size)
            store(margins, level * WIDTH, load(margins, level * WIDTH) + count)
            rest -= count
    for level in range(levels):
        share -= look_up(xlogx, load(margins, level * WIDTH), n_rows)
    return share + look_up(xlogx, present, n_rows)


@inline
def plane_statistics(
    layout: Layout, scratch: Scratch, first_slot: int, end_slot: int, n_strata: int, offset: int, exact: bool
) -> None:
    """Fill `scratch.statistic`, plus an offset. Unless `exact`, a block stops once all lanes are dependent."""
    rounding = splat(ROUNDING_PER_ROW * layout.codes.shape[1])
    for block in range(first_slot // WIDTH, end_slot // WIDTH):
        enough = load(scratch.critical, block * WIDTH) + rounding
        ternary = scratch.block_levels[block] == 3 and not scratch.block_incomplete[block]
        statistic, first_cell = splat(offset), 0
        for stratum in range(n_strata):
            if not exact and not less(statistic, enough):
                break
            end_cell = scratch.stratum_end[stratum]
            if ternary:
                statistic += _ternary_stratum(layout, scratch, scratch.block_start[block], first_cell, end_cell)
            else:
                statistic += _any_stratum(layout, scratch, block, first_cell, end_cell)
            first_cell = end_cell
        store(scratch.statistic, block * WIDTH, statistic)


@inline
def _count_along(layout: Layout, scratch: Scratch, cell: int, plane: int) -> int:
    count = splat(0)
    for word in range(0, layout.stride, WIDTH):
        mask = load(scratch.masks, cell * layout.stride + word)
        count += popcount(mask & load(layout.planes, plane * layout.stride + word))
    return total(count)


@inline
def mask_statistic(layout: Layout, scratch: Scratch, y: int, n_strata: int) -> int:
    """The statistic of one candidate, with words in the lanes: for when there are too few to fill a block."""
    xlogx, margins, levels = layout.xlogx, scratch.margins, layout.levels[y]
    statistic, cell = 0, 0
    for stratum in range(n_strata):
        n_rows = 0
        for level in range(levels):
            margins[level] = 0
        while cell < scratch.stratum_end[stratum]:
            size = scratch.cell_size[cell]
            rest = _count_along(layout, scratch, cell, layout.first_plane[y + 1] - 1) if layout.incomplete[y] else size
            statistic, n_rows = statistic - xlogx[rest], n_rows + rest
            for level in range(levels):
                count = (
                    _count_along(layout, scratch, cell, layout.first_plane[y] + level) if level < levels - 1 else rest
                )
                statistic, rest = statistic + xlogx[count], rest - count
                margins[level] += count
            cell += 1
        statistic += xlogx[n_rows]
        for level in range(levels):
            statistic -= xlogx[margins[level]]
    return statistic
