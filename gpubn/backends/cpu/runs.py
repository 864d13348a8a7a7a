"""A run of sets that differ in one member z, tested with z in the lanes.

With nothing missing, and B the members that the sets share, the integers obey the chain rule exactly:

    G(x, y | z, B) = G(x, y | B) + G(x, z | y, B) - G(x, z | B)

The middle term is not negative, so most z need no counting at all: they say too little about x to separate y.
"""

import numpy as np

from gpubn.backends.cpu.jit import inline, routine
from gpubn.backends.cpu.lanes import WIDTH, clear_bits, less, load, lowest_bit
from gpubn.backends.cpu.layout import Layout, Scratch
from gpubn.backends.cpu.planes import VARYING, build_masks, plane_statistics
from gpubn.backends.cpu.slots import NEVER, Pairs, remove_mirror, set_thresholds
from gpubn.backends.cpu.tables import count_strata


@inline
def _uncertainty(layout: Layout, scratch: Scratch, n_strata: int) -> int:
    """Rows times the entropy of x within the strata whose masks were just built."""
    total, cell = 0, 0
    for stratum in range(n_strata):
        n_rows = 0
        while cell < scratch.stratum_end[stratum]:
            total -= layout.xlogx[np.uint64(scratch.cell_size[cell])]
            n_rows += scratch.cell_size[cell]
            cell += 1
        total += layout.xlogx[np.uint64(n_rows)]
    return total


@inline
def _separated(pool: Scratch, y: int, first_slot: int, end_slot: int) -> bool:
    for first in range(first_slot, end_slot, WIDTH):
        lanes = less(load(pool.statistic, first), load(pool.critical, first))
        while lanes:
            if pool.who[first + lowest_bit(lanes)] != y:
                return True
            lanes &= lanes - 1
    return False


@routine
def search_run(
    layout: Layout,
    pairs: Pairs,
    scratch: Scratch,
    pool: Scratch,
    x: int,
    n_slots: int,
    n_shared: int,
    first: int,
    end: int,
) -> int:
    """Drop the candidates that B and one z separate, and return their number.

    `pool` holds B as its set, and the z packed in its slots `first` to `end`.
    """
    first_slot, end_slot = first // WIDTH * WIDTH, -(-end // WIDTH) * WIDTH
    n_strata = build_masks(layout, pool, x, n_shared, VARYING)
    uncertainty = _uncertainty(layout, pool, n_strata)
    plane_statistics(layout, pool, first_slot, end_slot, n_strata, 0, True)
    for slot in range(first, end):
        pool.gain[slot] = pool.statistic[slot]

    df_shared = count_strata(layout, pool.given, n_shared) * (layout.levels[x] - 1)
    n_dropped, y_levels = 0, 0
    for slot in range(n_slots):
        y = scratch.who[slot]
        testable = y >= 0
        for i in range(n_shared):
            testable &= pool.given[i] != y
        if not testable:
            continue
        if layout.levels[y] != y_levels:
            y_levels = layout.levels[y]
            set_thresholds(layout, pool, first, end, df_shared * (y_levels - 1), 0)
            for lane in range(first_slot, end_slot):
                pool.critical[lane] = pool.critical[lane] + pool.gain[lane] if first <= lane < end else NEVER
        pool.given[n_shared] = y
        n_strata = build_masks(layout, pool, x, n_shared + 1, VARYING)
        given_shared = uncertainty - _uncertainty(layout, pool, n_strata)
        for part in range(first_slot, end_slot, 4 * WIDTH):  # a weak candidate falls to one of the first z
            stop = min(part + 4 * WIDTH, end_slot)
            plane_statistics(layout, pool, part, stop, n_strata, given_shared, False)
            if _separated(pool, y, part, stop):
                scratch.who[slot], scratch.critical[slot] = -1, NEVER
                clear_bits(pairs.bits, scratch.word_at[y >> 6], 1 << (y & 63))
                if pairs.mutual:
                    remove_mirror(pairs, x, y)
                n_dropped += 1
                break
    return n_dropped
