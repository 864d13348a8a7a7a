"""The kernels: run work items through their conditioning sets, each counted in whichever way is cheapest."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.jit import inline, kernel, routine
from gpubn.backends.cpu.lanes import WIDTH, any_less, clear_bit, load, lowest_bit, minimum, store
from gpubn.backends.cpu.layout import MAX_MASKS, TILE, Layout, Scratch
from gpubn.backends.cpu.planes import build_masks, pack_blocks, plane_statistics
from gpubn.backends.cpu.rough import rough_log_p
from gpubn.backends.cpu.sweep import sweep_statistics
from gpubn.backends.cpu.tables import count_strata, label_cells, table_statistic
from gpubn.backends.g2 import MAX_PACKED_LEVELS
from gpubn.backends.interface import ROUGH_MARGIN, ROUGH_SLOPE

NEVER = -(2**62)  # the critical value of an empty slot
UNSEEN = 2**62
PLANES, SWEEP, TABLES, CHEAPEST = range(4)


class Items(NamedTuple):
    """A `Search` and its `Candidates`, flat, as numba needs them."""

    pool_start: Ints
    pool: Ints
    target: Ints
    n_fixed: Ints
    first_size: Ints
    first_rank: Ints
    n_sets: Ints
    binomials: Ints
    row_start: Ints
    word: Ints
    bits: Ints  # cleared in place
    mutual: bool
    method: int


class Ranking(NamedTuple):
    """Where an item lists its survivors; empty arrays if no list is wanted."""

    keep_all: Ints  # [item]
    n_listed: Ints  # [item]
    members: Ints
    rough_log_p: Floats


@inline
def _load_candidates(layout: Layout, items: Items, scratch: Scratch, x: int) -> int:
    width, n_live = (len(layout.levels) + 63) // 64, 0
    for at in range(items.row_start[x], items.row_start[x + 1]):
        bits, first = items.bits[at], (items.word[at] - x * width) * 64
        while bits:
            scratch.who[n_live], scratch.where[n_live] = first + lowest_bit(bits), at
            scratch.weakest[n_live] = -np.inf
            bits &= bits - 1
            n_live += 1
    return n_live


@inline
def _compact(scratch: Scratch, n_slots: int) -> int:
    """Close the gaps between live slots, and pad them to whole blocks."""
    n_live = 0
    for slot in range(n_slots):
        scratch.who[n_live], scratch.where[n_live] = scratch.who[slot], scratch.where[slot]
        scratch.weakest[n_live] = scratch.weakest[slot]
        n_live += scratch.who[slot] >= 0
    while n_live % WIDTH:
        scratch.who[n_live] = -1
        n_live += 1
    return n_live


@inline
def _first_subset(items: Items, scratch: Scratch, item: int, n_free: int) -> None:
    rank, position = items.first_rank[item], n_free
    for k in range(items.first_size[item], 0, -1):
        position = k - 1
        while position + 1 < n_free and items.binomials[k, position + 1] <= rank:
            position += 1
        scratch.positions[k - 1] = position
        rank -= items.binomials[k, position]


@inline
def _next_subset(positions: Ints, size: int, n_free: int) -> int:
    """Step to the next subset in the order of `subsets`, and return its size."""
    for i in range(size):
        if positions[i] + 1 < (positions[i + 1] if i + 1 < size else n_free):
            positions[i] += 1
            return size
        positions[i] = i
    positions[size] = size
    return size + 1


@inline
def _set_thresholds(layout: Layout, scratch: Scratch, n_slots: int, df_without_y: int) -> None:
    levels, df, critical = 0, 1, 0
    for slot in range(n_slots):
        y = scratch.who[slot]
        if y >= 0 and layout.levels[y] != levels:
            levels = layout.levels[y]
            df = min(df_without_y * (levels - 1), layout.dfs[-1])
            critical = layout.critical[_position(layout.dfs, 0, len(layout.dfs), df)]
        scratch.critical[slot] = critical if y >= 0 else NEVER
        scratch.df[slot], scratch.lowest[slot] = df, UNSEEN


@inline
def _position(ascending: Ints, low: int, high: int, value: int) -> int:
    """The first position in [low, high) whose entry is not below the value, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low


@routine
def _update_weakest(layout: Layout, scratch: Scratch, n_slots: int) -> None:
    """At equal df the smallest statistic has the largest p, so p-values wait until df changes."""
    weakest, lowest, df, unit = scratch.weakest, scratch.lowest, scratch.df, 1 / layout.scale
    for slot in range(n_slots):
        weakest[slot] = max(weakest[slot], rough_log_p(lowest[slot] * unit, df[slot] * 0.5))


@inline
def _fits_planes(layout: Layout, scratch: Scratch, x: int, size: int, n_cells: int) -> bool:
    fits = n_cells <= MAX_MASKS and layout.levels[x] <= MAX_PACKED_LEVELS
    for i in range(size):
        fits &= layout.levels[scratch.given[i]] <= MAX_PACKED_LEVELS
    return fits


@inline
def _cheapest_method(layout: Layout, n_cells: int, n_live: int, n_tiles: int, can_sweep: bool, fits: bool) -> int:
    """Costs are in cycles, measured with AVX-512; only their ratios matter."""
    n_rows, levels = layout.codes.shape[1], (layout.first_plane[-1] - 2) / len(layout.levels)
    seen = min(n_cells, n_rows // 2 + 1)
    lookup = 3.0 if n_rows < 32 * seen else 10.0
    blocks = (n_live + WIDTH - 1) // WIDTH
    by_planes = n_cells * (layout.stride / 4 + 8) + blocks * seen * levels * (0.6 * layout.n_words + 1.3 * lookup)
    by_sweep = 6.0 * n_rows + n_tiles * (7.0 * n_rows + 85 * seen * (lookup - 1.5))
    by_tables = n_rows + n_live * (2.0 * n_rows + 3 * n_cells * levels)
    if fits and by_planes <= by_tables and (by_planes <= by_sweep or not can_sweep):
        return PLANES
    return SWEEP if can_sweep and by_sweep < by_tables else TABLES


@inline
def _separate(layout: Layout, items: Items, scratch: Scratch, x: int, slot: int) -> None:
    y = scratch.who[slot]
    scratch.who[slot], scratch.critical[slot] = -1, NEVER
    clear_bit(items.bits, scratch.where[slot], y & 63)
    if items.mutual:
        word = y * ((len(layout.levels) + 63) // 64) + (x >> 6)
        at = _position(items.word, items.row_start[y], items.row_start[y + 1], word)
        if at < items.row_start[y + 1] and items.word[at] == word:
            clear_bit(items.bits, at, x & 63)


@inline
def _drop_independent(layout: Layout, items: Items, scratch: Scratch, x: int, size: int, n_slots: int) -> int:
    n_dropped = 0
    for first in range(0, n_slots, WIDTH):
        statistics = load(scratch.statistic, first)
        store(scratch.lowest, first, minimum(load(scratch.lowest, first), statistics))
        if any_less(statistics, load(scratch.critical, first)):
            for slot in range(first, first + WIDTH):
                independent = scratch.statistic[slot] < scratch.critical[slot]
                for i in range(size):
                    independent &= scratch.given[i] != scratch.who[slot]
                if independent:
                    _separate(layout, items, scratch, x, slot)
                    n_dropped += 1
    return n_dropped


@inline
def _list_survivors(scratch: Scratch, ranking: Ranking, item: int, n_slots: int, n_listed: int) -> int:
    best = np.inf
    for slot in range(n_slots):
        best = min(best, scratch.weakest[slot] if scratch.who[slot] >= 0 else np.inf)
    limit = np.inf if ranking.keep_all[item] else best + ROUGH_MARGIN - ROUGH_SLOPE * best
    first = n_listed
    for slot in range(n_slots):
        if scratch.weakest[slot] <= limit and scratch.who[slot] >= 0:
            ranking.members[n_listed], ranking.rough_log_p[n_listed] = scratch.who[slot], scratch.weakest[slot]
            n_listed += 1
    ranking.n_listed[item] = n_listed - first
    return n_listed


@kernel
def search_items(
    layout: Layout, tiles: Ints, scratch: Scratch, items: Items, ranking: Ranking, first_item: int, end_item: int
) -> int:
    """Returns the number of tests. Without `tiles`, nothing is swept."""
    n_tests, n_listed, ranked = 0, 0, len(ranking.n_listed) > 0
    for item in range(first_item, end_item):
        x, n_fixed, n_chosen = items.target[item], items.n_fixed[item], items.first_size[item]
        pool = items.pool_start[x]
        n_free = items.pool_start[x + 1] - pool - n_fixed
        for i in range(n_fixed):
            scratch.given[i] = items.pool[pool + n_free + i]
        _first_subset(items, scratch, item, n_free)
        n_slots = n_live = _load_candidates(layout, items, scratch, x)
        n_packed, strata_in_use, n_tiles, packed = -1, 0, 0, False

        for _ in range(items.n_sets[item]):
            if n_live == 0:
                break
            size = n_fixed + n_chosen
            for i in range(n_chosen):
                scratch.given[n_fixed + i] = items.pool[pool + scratch.positions[i]]
            strata = count_strata(layout, scratch.given, size)
            n_cells = strata * layout.levels[x]

            sparse = n_packed < 0 or (n_live <= 0.8 * n_packed and n_live <= n_slots - WIDTH)
            if sparse or strata != strata_in_use:
                if ranked and strata_in_use:
                    _update_weakest(layout, scratch, n_slots)
                if sparse:
                    n_slots, n_packed, packed = _compact(scratch, n_slots), n_live, False
                    span = layout.first_plane[scratch.who[n_live - 1]] - layout.first_plane[scratch.who[0]]
                    n_tiles = min(span // TILE + 2, n_live + 1, layout.first_plane[-1] // TILE + 1)
                _set_thresholds(layout, scratch, n_slots, strata * (layout.levels[x] - 1))
                strata_in_use = strata

            fits = _fits_planes(layout, scratch, x, size, n_cells)
            method = items.method
            if method == CHEAPEST or (method == PLANES and not fits):
                method = _cheapest_method(layout, n_cells, n_live, n_tiles, len(tiles) > 0, fits)
            if n_cells - strata >= layout.dfs[-1]:
                method = TABLES  # which counts nothing at this df
            elif method != PLANES or layout.has_unpacked:
                label_cells(layout, scratch, x, size, n_cells)
            if method == PLANES:
                if not packed:
                    pack_blocks(layout, scratch, n_slots)
                    packed = True
                plane_statistics(layout, scratch, n_slots, build_masks(layout, scratch, x, size), ranked)
            elif method == SWEEP:
                sweep_statistics(layout, tiles, scratch, x, n_slots, n_cells)
            if method == TABLES or layout.has_unpacked:
                for slot in range(n_slots):
                    y = scratch.who[slot]
                    if y >= 0 and (method == TABLES or layout.levels[y] > MAX_PACKED_LEVELS):
                        useful = scratch.df[slot] < layout.dfs[-1]
                        scratch.statistic[slot] = table_statistic(layout, scratch, x, y, n_cells) if useful else 0

            n_tests += n_live
            n_live -= _drop_independent(layout, items, scratch, x, size, n_slots)
            n_chosen = _next_subset(scratch.positions, n_chosen, n_free)

        if ranked and n_live:
            _update_weakest(layout, scratch, n_slots)
            n_listed = _list_survivors(scratch, ranking, item, n_slots, n_listed)
    return n_tests


@kernel
def test_singly(
    layout: Layout, scratch: Scratch, xs: Ints, ys: Ints, start: Ints, given: Ints, out: Ints, first: int, end: int
) -> None:
    """The statistics of a range of `Tests`."""
    for test in range(first, end):
        x, y, size = xs[test], ys[test], start[test + 1] - start[test]
        for i in range(size):
            scratch.given[i] = given[start[test] + i]
        strata = count_strata(layout, scratch.given, size)
        n_cells = strata * layout.levels[x]
        if (n_cells - strata) * (layout.levels[y] - 1) >= layout.dfs[-1]:
            out[test] = 0
        else:
            label_cells(layout, scratch, x, size, n_cells)
            out[test] = table_statistic(layout, scratch, x, y, n_cells)
