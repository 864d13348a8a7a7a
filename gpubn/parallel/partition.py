"""Sharing out a list of weighted items. An item consists of equal pieces, such as a target's conditioning sets."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints, expand, offsets
from gpubn.options import Balance


class Load(NamedTuple):
    """One entry per item."""

    seconds: Floats  # estimated
    pieces: Ints
    pairs: Ints  # what `block` counts: (target, candidate) pairs, whatever their cost
    home: Floats  # ascending in [0, 1): where `none` leaves the item for good
    parts_per_rank: int = 8  # an item is split if it outweighs such a part
    grain: int = 1  # parts are multiples of this many pieces

    @classmethod
    def of(cls, seconds: Floats, pieces: Ints | None = None) -> "Load":
        ones = np.ones(len(seconds), np.int64)
        return cls(seconds, ones if pieces is None else pieces, ones, np.arange(len(seconds)) / max(len(seconds), 1))


class Parts(NamedTuple):
    """Ranges of pieces, each within one item."""

    item: Ints
    first: Ints
    end: Ints


def cut_by_weight(weights: Floats, pieces: Ints, n_shares: int) -> Ints:
    """With all pieces laid end to end, the `n_shares + 1` positions that give contiguous shares of equal weight."""
    start = offsets(pieces)
    if not len(weights):
        return np.zeros(n_shares + 1, np.int64)
    before = np.concatenate([[0.0], np.cumsum(weights)])
    marks = before[-1] * np.arange(1, n_shares) / n_shares
    item = np.minimum(np.searchsorted(before, marks, side="right") - 1, len(weights) - 1)
    fraction = np.minimum((marks - before[item]) / np.maximum(weights[item], 1e-300), 1)
    inner = start[item] + np.rint(fraction * pieces[item]).astype(np.int64)
    return np.concatenate([[0], inner, start[-1:]])


def split(parts: Parts, longest: Ints) -> Parts:
    """Cut each part into ranges of at most `longest` pieces."""
    part, position = expand(-((parts.first - parts.end) // longest))
    first = parts.first[part] + position * longest[part]
    return Parts(parts.item[part], first, np.minimum(first + longest[part], parts.end[part]))


def assign(load: Load, n_ranks: int, balance: Balance) -> tuple[Parts, Ints]:
    """All parts, in order, and the rank of each.

    "weighted" splits the heavy items, then deals the parts from the heaviest down, to and fro. Every rank so gets the
    same mix, and errors in the estimates cancel, where contiguous shares of equal weight would add them up.
    """
    item = np.flatnonzero(load.pieces)
    whole = Parts(item, np.zeros_like(item), load.pieces[item])
    if n_ranks == 1 or not len(item):
        return whole, np.zeros_like(item)
    if balance == "none":
        return whole, (load.home[item] * n_ranks).astype(np.int64)
    if balance == "block":
        pairs = load.pairs[item]
        return whole, (np.cumsum(pairs) - pairs) * n_ranks // (pairs.sum() + 1)

    n_parts = np.ceil(load.seconds[item] * n_ranks * load.parts_per_rank / load.seconds.sum())
    parts = split(whole, load.grain * np.ceil(whole.end / np.maximum(n_parts, 1) / load.grain).astype(np.int64))
    seconds = load.seconds[parts.item] * (parts.end - parts.first) / load.pieces[parts.item]
    turn = np.empty(len(seconds), np.int64)
    turn[np.argsort(-seconds, kind="stable")] = np.arange(len(seconds)) % (2 * n_ranks)
    return parts, np.minimum(turn, 2 * n_ranks - 1 - turn)


def parts_between(pieces: Ints, first: int, end: int) -> Parts:
    """The items, or parts of items, between two positions."""
    start = offsets(pieces)
    item = np.arange(np.searchsorted(start, first, side="right") - 1, np.searchsorted(start[:-1], end))
    low, high = np.maximum(first - start[item], 0), np.minimum(end - start[item], pieces[item])
    return Parts(item[low < high], low[low < high], high[low < high])


def split_in_batches(parts: Parts, longest: Ints, weights: Ints, most: int) -> Iterator[Parts]:
    """What `split` gives, in batches that weigh about `most`. Every range weighs as much as its part."""
    n_ranges = -((parts.first - parts.end) // longest)
    if (total := int((n_ranges * weights).sum())) <= most:
        yield split(parts, longest) if (n_ranges > 1).any() else parts
        return
    for first, end in itertools.pairwise(
        np.unique(cut_by_weight(1.0 * n_ranges * weights, n_ranges, total // most + 1))
    ):
        part, low, high = parts_between(n_ranges, first, end)
        start, step = parts.first[part], longest[part]
        yield split(Parts(parts.item[part], start + low * step, np.minimum(start + high * step, parts.end[part])), step)


def imbalance(loads: Floats) -> float:
    """The largest load over the mean, less one (Srivastava 2021, equation 2.6)."""
    return float(loads.max() / loads.mean() - 1) if loads.any() else 0.0
