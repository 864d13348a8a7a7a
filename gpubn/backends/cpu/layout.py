"""The arrays that the counting kernels read, and each thread's working memory."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import MISSING, Array, Bools, Codes, Floats, Ints
from gpubn.backends.cpu.jit import kernel
from gpubn.backends.cpu.lanes import WIDTH, lowest_bit
from gpubn.backends.g2 import MAX_PACKED_LEVELS
from gpubn.backends.subsets import MAX_SET_SIZE

TILE = 64 * WIDTH  # the planes that a sweep adds up at once
MAX_MASKS = 1024  # a target and set with more cells than this are not counted on bit planes


class Layout(NamedTuple):
    codes: Codes  # [variable, row]
    levels: Ints
    everyone: Ints  # the variables, then -1 up to the number of slots
    incomplete: Bools
    first_plane: Ints
    has_unpacked: bool  # some variable has too many levels for planes
    run_cells: int  # `runs` applies up to this many cells before z or y joins the set; 0 if it cannot apply
    n_words: int  # that hold rows
    stride: int  # words per plane, in whole vectors
    planes: Ints  # [plane, word], flat
    xlogx: Ints
    dfs: Ints
    critical: Ints
    scale: float


class Scratch(NamedTuple):
    """A slot is one candidate of the item at hand. Slots come in blocks of `WIDTH`."""

    who: Ints  # [slot]: the candidate, or -1 once separated
    word_at: Ints  # [candidate // 64]: the position of that word in the candidate set
    statistic: Ints  # [slot]
    critical: Ints  # [slot]
    gain: Ints  # [slot]: see `runs`
    lowest: Ints  # [slot]: the smallest statistic since df last changed
    df: Floats  # [slot]
    weakest: Floats  # [slot]: the largest rough log p
    given: Ints  # the conditioning set
    positions: Ints  # of its free members in the pool
    blocks: Ints  # [block, plane, word, lane], flat
    block_start: Ints
    block_levels: Ints
    block_incomplete: Bools
    masks: Ints  # [half, cell, word], flat
    cell_size: Ints
    stratum_end: Ints
    margins: Ints
    cell_of_row: Array  # uint32
    counts: Array  # uint32
    order: Array  # uint32
    sums: Ints  # [plane]


def aligned(n_words: int) -> Ints:
    """Zeros that start on a cache line, so that no vector straddles two. Untouched pages cost no memory."""
    padded = np.zeros(n_words + WIDTH, np.int64)
    return padded[-padded.ctypes.data % 64 // 8 :][:n_words]


def new_scratch(layout: Layout, largest_table: int) -> Scratch:
    n_variables, n_rows = layout.codes.shape
    n_slots = len(layout.everyone)
    n_blocks = n_slots // WIDTH
    # At worst, each of the widest variables sets the width of a block.
    block_planes = int(np.sort(np.diff(layout.first_plane))[-n_blocks:].sum()) + n_blocks
    return Scratch(
        who=aligned(n_slots),
        word_at=aligned(n_slots // 64 + 1),
        statistic=aligned(n_slots),
        critical=aligned(n_slots),
        gain=aligned(n_slots),
        lowest=aligned(n_slots),
        df=np.zeros(n_slots),
        weakest=np.zeros(n_slots),
        given=aligned(n_variables + MAX_SET_SIZE),
        positions=aligned(MAX_SET_SIZE + 2),
        blocks=aligned(block_planes * layout.n_words * WIDTH),
        block_start=aligned(n_blocks + 1),
        block_levels=aligned(n_blocks),
        block_incomplete=np.zeros(n_blocks, np.bool_),
        masks=aligned(2 * MAX_MASKS * layout.stride),
        cell_size=aligned(MAX_MASKS),
        stratum_end=aligned(MAX_MASKS),
        margins=aligned(max(MAX_PACKED_LEVELS * WIDTH, TILE, MISSING)),
        cell_of_row=np.zeros(n_rows, np.uint32),
        counts=np.zeros(largest_table + MISSING + 1, np.uint32),
        order=np.zeros(n_rows, np.uint32),
        sums=aligned(int(layout.first_plane[-1]) + TILE),
    )


def pack_planes(codes: Codes, levels: Ints, first_plane: Ints, planes: Ints, variables: slice) -> None:
    """Fill the planes, shape (planes, words), of a range of variables."""
    as_bytes = planes.view(np.uint8)[:, : -(-codes.shape[1] // 8)]
    codes, levels, n_planes = codes[variables], levels[variables], np.diff(first_plane)[variables]
    for plane in range(n_planes.max(initial=0)):
        chosen = np.flatnonzero(n_planes > plane)
        part = codes if len(chosen) == len(codes) else codes[chosen]
        flags = part == plane
        presence = levels[chosen] == plane
        flags[presence] = part[presence] != MISSING
        as_bytes[first_plane[variables][chosen] + plane] = np.packbits(flags, axis=1, bitorder="little")


@kernel
def pack_tiles(planes: Ints, n_rows: int, tiles: Ints, first_tile: int, end_tile: int) -> None:
    """Transpose planes into [tile, row, lane]. Plane p of a tile is bit p // WIDTH of lane p % WIDTH."""
    for tile in range(first_tile, end_tile):
        for word in range(planes.shape[1]):  # outside the planes, so that its 64 rows stay in the cache
            for plane in range(tile * TILE, min((tile + 1) * TILE, len(planes))):
                at, rows = (tile * n_rows + 64 * word) * WIDTH + plane % WIDTH, planes[plane, word]
                while rows:
                    tiles[np.uint64(at + lowest_bit(rows) * WIDTH)] |= 1 << plane % TILE // WIDTH
                    rows &= rows - 1
