"""The candidates of one work item, as slots in a thread's scratch: loading, thresholds, removal and ranking."""

from typing import Any, NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.arithmetic import first_at_least
from gpubn.backends.cpu.jit import inline, routine
from gpubn.backends.cpu.lanes import (
    ALL_LANES,
    WIDTH,
    Lanes,
    choose,
    clear_bits,
    less,
    load,
    lowest_bit,
    minimum,
    splat,
    store,
)
from gpubn.backends.cpu.layout import Layout, Scratch
from gpubn.backends.cpu.rough import rough_log_p
from gpubn.backends.interface import ROUGH_MARGIN, ROUGH_SLOPE, UNSEEN

NEVER = -(2**62)  # the critical value of an empty slot

AnySlots = Any  # a named tuple with the fields of `Scratch` from `who` to `positions`; numba binds them by name


class Pairs(NamedTuple):
    """`Candidates` as numba needs them. Bits are cleared in place."""

    words_per_row: int
    row_start: Ints
    word: Ints
    bits: Ints
    mutual: bool


class Ranking(NamedTuple):
    """Where items list their survivors; empty arrays if no list is wanted."""

    keep_all: Ints  # [item]
    n_listed: Ints  # [item]
    members: Ints
    rough_log_p: Floats


class Listed(NamedTuple):
    """Candidates that take the place of `Pairs`, and are measured, not dropped. Otherwise, empty arrays."""

    start: Ints  # [item]
    members: Ints
    lowest: Ints  # [statistic or df, member]


def padded(n_variables: int) -> int:
    """The number of slots for them all."""
    return (n_variables // WIDTH + 1) * WIDTH


@inline
def are_sparse(n_live: int, n_slots: int) -> bool:
    return n_live <= 0.75 * n_slots and n_live <= n_slots - WIDTH


@routine
def load_slots(pairs: Pairs, listed: Listed, scratch: AnySlots, item: int, x: int) -> int:
    """Fill slots with the item's candidates, and return their number."""
    if len(listed.start):
        members = listed.members[listed.start[item] : listed.start[item + 1]]
        for slot in range(len(members)):
            scratch.who[slot], scratch.lowest[slot] = members[slot], UNSEEN
        return len(members)
    n_live = 0
    for at in range(pairs.row_start[x], pairs.row_start[x + 1]):
        bits, column = pairs.bits[at], pairs.word[at] - x * pairs.words_per_row
        scratch.word_at[column] = at
        while bits:
            scratch.who[np.uint64(n_live)] = 64 * column + lowest_bit(bits)
            bits &= bits - 1
            n_live += 1
    for slot in range(n_live):
        scratch.weakest[slot] = -np.inf
    return n_live


@routine
def spread_slots(scratch: Scratch, n_live: int) -> int:
    """Move each fresh candidate to the slot of its own number, so that all targets can share one packing."""
    end = len(scratch.who)
    for slot in range(n_live - 1, -1, -1):
        y = scratch.who[slot]
        while end > y + 1:
            end -= 1
            scratch.who[np.uint64(end)] = -1
        scratch.who[np.uint64(y)], end = y, y
    for slot in range(end):
        scratch.who[slot] = -1
    for slot in range(len(scratch.who)):
        scratch.weakest[slot] = -np.inf
    return len(scratch.who)


@routine
def compact_slots(scratch: AnySlots, n_slots: int) -> int:
    """Close the gaps between live slots, and pad them to whole blocks."""
    n_live = 0
    for slot in range(n_slots):
        y = scratch.who[slot]
        scratch.who[np.uint64(n_live)], scratch.weakest[np.uint64(n_live)] = y, scratch.weakest[slot]
        n_live += y >= 0
    while n_live % WIDTH:
        scratch.who[n_live] = -1
        n_live += 1
    return n_live


@routine
def set_thresholds(layout: Layout, scratch: Scratch, first_slot: int, end_slot: int, factor: int, less_by: int) -> None:
    """Give each slot its critical value, for df = factor * (its variable's levels - less_by)."""
    levels, df, critical = 0, 1, 0
    for slot in range(np.uint64(first_slot), np.uint64(end_slot)):
        y = scratch.who[slot]
        if layout.levels[np.uint64(max(y, 0))] != levels:
            levels = layout.levels[max(y, 0)]
            df = min(factor * (levels - less_by), layout.dfs[-1])
            critical = layout.critical[first_at_least(layout.dfs, 0, len(layout.dfs), df)]
        scratch.critical[slot] = critical if y >= 0 else NEVER
        scratch.df[slot], scratch.lowest[slot] = df, UNSEEN


@routine
def update_weakest(layout: Layout, scratch: Scratch, n_slots: int) -> None:
    """At equal df the smallest statistic has the largest p, so p-values can wait until df changes."""
    weakest, lowest, df, unit = scratch.weakest, scratch.lowest, scratch.df, 1 / layout.scale
    for slot in range(n_slots):
        weakest[slot] = max(weakest[slot], rough_log_p(lowest[slot] * unit, df[slot] * 0.5))


@inline
def remove_mirror(pairs: Pairs, x: int, y: int) -> None:
    word = y * pairs.words_per_row + (x >> 6)
    at = pairs.row_start[y] + (x >> 6)  # right while the row is dense
    if at >= pairs.row_start[y + 1] or pairs.word[at] != word:
        at = first_at_least(pairs.word, pairs.row_start[y], min(at, pairs.row_start[y + 1]), word)
    if at < pairs.row_start[y + 1] and pairs.word[at] == word:
        clear_bits(pairs.bits, at, 1 << (x & 63))


@inline
def _outside(scratch: AnySlots, size: int, who: Lanes) -> int:
    """A bit for each lane whose candidate is not in the set."""
    lanes = ALL_LANES
    for i in range(size):
        lanes &= less(who, splat(scratch.given[i])) | less(splat(scratch.given[i]), who)
    return lanes


@routine
def _keep_lowest(scratch: AnySlots, size: int, n_slots: int) -> None:
    for first in range(0, n_slots, WIDTH):
        lowest, lanes = load(scratch.lowest, first), _outside(scratch, size, load(scratch.who, first))
        store(scratch.lowest, first, choose(lanes, minimum(lowest, load(scratch.statistic, first)), lowest))


@routine
def list_lowest(scratch: AnySlots, listed: Listed, item: int, n_slots: int) -> None:
    at = listed.start[item]
    for slot in range(n_slots):
        if scratch.who[slot] >= 0:
            listed.lowest[0, np.uint64(at)], listed.lowest[1, np.uint64(at)] = scratch.lowest[slot], scratch.df[slot]
            at += 1


@routine
def _drop_independent(pairs: Pairs, scratch: AnySlots, x: int, size: int, n_slots: int) -> int:
    """Empty the slots whose statistic is below their critical value, and return how many those were."""
    n_dropped, column, leaving = 0, 0, 0
    for first in range(0, n_slots, WIDTH):
        statistics, critical = load(scratch.statistic, first), load(scratch.critical, first)
        store(scratch.lowest, first, minimum(load(scratch.lowest, first), statistics))
        lanes = less(statistics, critical)
        if not lanes:
            continue
        who = load(scratch.who, first)
        remaining = lanes = lanes & _outside(scratch, size, who)
        while remaining:
            y = scratch.who[np.uint64(first + lowest_bit(remaining))]
            if y >> 6 != column:  # atomic updates are slow, so there is one per word
                if leaving:
                    clear_bits(pairs.bits, scratch.word_at[column], leaving)
                column, leaving = y >> 6, 0
            leaving |= 1 << (y & 63)
            if pairs.mutual:
                remove_mirror(pairs, x, y)
            remaining &= remaining - 1
            n_dropped += 1
        store(scratch.who, first, choose(lanes, splat(-1), who))
        store(scratch.critical, first, choose(lanes, splat(NEVER), critical))
    if leaving:
        clear_bits(pairs.bits, scratch.word_at[column], leaving)
    return n_dropped


@inline
def conclude(pairs: Pairs, measured: bool, scratch: AnySlots, x: int, size: int, n_slots: int) -> int:
    """Take in the statistics of one set, and return the number of candidates dropped."""
    if measured:
        _keep_lowest(scratch, size, n_slots)
        return 0
    return _drop_independent(pairs, scratch, x, size, n_slots)


@routine
def list_survivors(scratch: AnySlots, ranking: Ranking, item: int, n_slots: int, n_listed: int) -> int:
    """Append the item's shortlist, and return the new length of the lists."""
    who, weakest, best, first = scratch.who, scratch.weakest, np.inf, n_listed
    for slot in range(n_slots):
        weakest[slot] = weakest[slot] if who[slot] >= 0 else np.inf
    for slot in range(n_slots):
        if -np.inf < weakest[slot] < best:  # -inf: no test has decided anything
            best = weakest[slot]
    limit = 0.0 if ranking.keep_all[item] else best + ROUGH_MARGIN - ROUGH_SLOPE * best
    for slot in range(n_slots):
        if weakest[slot] <= limit:
            ranking.members[n_listed], ranking.rough_log_p[n_listed] = who[slot], weakest[slot]
            n_listed += 1
    ranking.n_listed[item] = n_listed - first
    return n_listed
