"""The G² kernel: runs work items through their conditioning sets, each counted in whichever way is cheapest."""

import numpy as np

from gpubn.arrays import Ints
from gpubn.backends.cpu import slots
from gpubn.backends.cpu.jit import inline, kernel
from gpubn.backends.cpu.lanes import WIDTH
from gpubn.backends.cpu.layout import TILE, Layout, Scratch
from gpubn.backends.cpu.planes import VARYING, build_masks, fits_planes, mask_statistic, pack_blocks, plane_statistics
from gpubn.backends.cpu.runs import search_run
from gpubn.backends.cpu.searching import Items, fill_set, first_set, next_subset
from gpubn.backends.cpu.slots import Listed, Pairs, Ranking
from gpubn.backends.cpu.sweep import sweep_statistics
from gpubn.backends.cpu.tables import count_strata, label_cells, table_statistic
from gpubn.backends.g2 import MAX_PACKED_LEVELS

PLANES, MASKS, SWEEP, TABLES, RUNS, CHEAPEST = range(6)
NOBODY, EVERYONE, THESE_SLOTS = range(3)  # whose planes `scratch.blocks` holds


@inline
def _cheapest_method(layout: Layout, n_cells: int, n_live: int, n_words: int, can_sweep: bool, fits: bool) -> int:
    """Costs are in cycles, measured with AVX-512; only their ratios matter."""
    n_rows, levels = layout.codes.shape[1], (layout.first_plane[-1] - 2) / len(layout.levels)
    seen = min(n_cells, n_rows // 2 + 1)
    lookup = 3.0 if n_rows < 32 * seen else 10.0
    blocks = (n_live + WIDTH - 1) // WIDTH
    to_mask = n_cells * (layout.stride / 3 + 8) if fits else np.inf
    by_planes = to_mask + blocks * seen * levels * (0.6 * layout.n_words + 1.3 * lookup)
    by_masks = to_mask + n_live * seen * levels * (0.1 * layout.stride + 8)
    n_tiles = min(n_words * 64 * levels / TILE, n_live) + 1
    by_sweep = 6.0 * n_rows + n_tiles * (7.0 * n_rows + 85 * seen * (lookup - 1.5)) if can_sweep else np.inf
    by_tables = n_rows + n_live * (2.0 * n_rows + 3 * n_cells * levels)
    least = min(by_planes, by_masks, by_sweep, by_tables)
    return PLANES if least == by_planes else MASKS if least == by_masks else SWEEP if least == by_sweep else TABLES


@inline
def _pack_pool(layout: Layout, items: Items, pool: Scratch, first: int, n_members: int) -> None:
    n_slots = -(-n_members // WIDTH) * WIDTH
    for slot in range(n_slots):
        pool.who[slot] = items.pool[first + slot] if slot < n_members else -1
    pack_blocks(layout, pool, pool.who, n_slots)


@inline
def _count_by_masks(layout: Layout, scratch: Scratch, n_slots: int, n_strata: int) -> None:
    for slot in range(n_slots):
        y = scratch.who[slot]
        if y >= 0 and layout.levels[y] <= MAX_PACKED_LEVELS:
            scratch.statistic[slot] = mask_statistic(layout, scratch, y, n_strata)


@inline
def _count_by_tables(layout: Layout, scratch: Scratch, x: int, n_slots: int, n_cells: int, above_levels: int) -> None:
    for slot in range(n_slots):
        y = scratch.who[slot]
        if y >= 0 and layout.levels[y] > above_levels:
            useful = scratch.df[slot] < layout.dfs[-1]
            scratch.statistic[slot] = table_statistic(layout, scratch, x, y, n_cells) if useful else 0


@kernel
def search_items(
    layout: Layout,
    tiles: Ints,
    scratch: Scratch,
    pool: Scratch,
    pinned: int,
    items: Items,
    pairs: Pairs,
    listed: Listed,
    ranking: Ranking,
    first_item: int,
    end_item: int,
) -> int:
    """Returns the number of tests decided. Without `tiles`, nothing is swept."""
    n_tests, n_listed, ranked, packed = 0, 0, len(ranking.n_listed) > 0, NOBODY
    given, positions, measured = scratch.given, scratch.positions, len(listed.start) > 0
    for item in range(first_item, end_item):
        x, n_fixed, n_chosen, n_left = (
            items.target[item],
            items.n_fixed[item],
            items.first_size[item],
            items.n_sets[item],
        )
        start, n_free = first_set(items, scratch, item)
        n_live = slots.load_slots(pairs, listed, scratch, item, x)
        n_words = (scratch.who[n_live - 1] - scratch.who[0]) // 64 + 1 if n_live else 0
        spread = n_live > 0.8 * len(layout.levels)
        n_slots = slots.spread_slots(scratch, n_live) if spread else slots.compact_slots(scratch, n_live)
        packed = EVERYONE if spread and packed == EVERYONE else NOBODY
        strata_in_use, pool_first, pool_end = 0, 0, 0

        while n_left and n_live:
            size = fill_set(items, scratch, start, n_fixed, n_chosen)
            if n_chosen and layout.run_cells and not (ranked or measured):
                first = positions[0]
                end = min(positions[1] if n_chosen > 1 else n_free, first + n_left)
                pays = pinned == RUNS or (end - first >= 6 and n_live <= 8 * (end - first))
                if pays and count_strata(layout, given, size - 1) * layout.levels[x] <= layout.run_cells:
                    if first < pool_first or end > pool_end:
                        pool_first, pool_end = first, min(n_free, end + (2 * WIDTH if n_left > end - first else 0))
                        _pack_pool(layout, items, pool, start + pool_first, pool_end - pool_first)
                    for i in range(size - 1):
                        pool.given[i] = given[i]
                    n_tests += n_live * (end - first)
                    n_live -= search_run(
                        layout, pairs, scratch, pool, x, n_slots, size - 1, first - pool_first, end - pool_first
                    )
                    n_left, positions[0] = n_left - (end - first), end - 1
                    n_chosen = next_subset(positions, n_chosen, n_free)
                    continue

            strata = count_strata(layout, given, size)
            n_cells = strata * layout.levels[x]
            sparse = slots.are_sparse(n_live, n_slots) and strata_in_use > 0 and not measured
            if sparse or strata != strata_in_use:
                if ranked and strata_in_use:
                    slots.update_weakest(layout, scratch, n_slots)
                if sparse:
                    n_slots, packed, spread = slots.compact_slots(scratch, n_slots), NOBODY, False
                slots.set_thresholds(layout, scratch, 0, n_slots, strata * (layout.levels[x] - 1), 1)
                strata_in_use = strata

            method, fits = pinned, fits_planes(layout, scratch, x, size, n_cells)
            if method >= RUNS or (method <= MASKS and not fits):
                method = _cheapest_method(layout, n_cells, n_live, n_words, len(tiles) > 0, fits)
            if n_cells - strata >= layout.dfs[-1]:
                method = TABLES  # which counts nothing at this df
            elif method > MASKS or layout.has_unpacked:
                label_cells(layout, scratch, x, size, n_cells)
            n_strata = build_masks(layout, scratch, x, size, VARYING) if method <= MASKS else 0
            if method == PLANES:
                if packed == NOBODY:
                    pack_blocks(layout, scratch, layout.everyone if spread else scratch.who, n_slots)
                    packed = EVERYONE if spread else THESE_SLOTS
                plane_statistics(layout, scratch, 0, n_slots, n_strata, 0, ranked or measured)
            elif method == MASKS:
                _count_by_masks(layout, scratch, n_slots, n_strata)
            elif method == SWEEP:
                sweep_statistics(layout, tiles, scratch, x, n_slots, n_cells)
            if method == TABLES or layout.has_unpacked:
                _count_by_tables(layout, scratch, x, n_slots, n_cells, 0 if method == TABLES else MAX_PACKED_LEVELS)

            n_tests, n_left = n_tests + n_live, n_left - 1
            n_live -= slots.conclude(pairs, measured, scratch, x, size, n_slots)
            n_chosen = next_subset(positions, n_chosen, n_free)

        if ranked and n_live:
            slots.update_weakest(layout, scratch, n_slots)
            n_listed = slots.list_survivors(scratch, ranking, item, n_slots, n_listed)
        elif measured:
            slots.list_lowest(scratch, listed, item, n_slots)
    return n_tests
