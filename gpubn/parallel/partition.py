"""Cutting a list of weighted items into contiguous shares.

An item consists of equal pieces (a target's conditioning sets, say). With all pieces laid end to end, a share is a
range of positions, so a cut may fall inside a heavy item.
"""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints, offsets
from gpubn.options import Balance


class Load(NamedTuple):
    """One entry per item."""

    seconds: Floats  # estimated
    pieces: Ints
    pairs: Ints  # what `block` counts: (target, candidate) pairs, whatever their cost
    home: Floats  # ascending in [0, 1): where `none` leaves the item for good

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
    """The `n_shares + 1` positions that give shares of equal weight."""
    start = offsets(pieces)
    if not len(weights):
        return np.zeros(n_shares + 1, np.int64)
    before = np.concatenate([[0.0], np.cumsum(weights)])
    marks = before[-1] * np.arange(1, n_shares) / n_shares
    item = np.minimum(np.searchsorted(before, marks, side="right") - 1, len(weights) - 1)
    fraction = np.minimum((marks - before[item]) / np.maximum(weights[item], 1e-300), 1)
    inner = start[item] + np.rint(fraction * pieces[item]).astype(np.int64)
    return np.concatenate([[0], inner, start[-1:]])


def cut_for_ranks(load: Load, n_ranks: int, balance: Balance) -> Ints:
    """The `n_ranks + 1` positions between the ranks' shares."""
    if balance == "weighted":
        return cut_by_weight(load.seconds, load.pieces, n_ranks)
    if balance == "block":
        whole_items = cut_by_weight(load.pairs.astype(np.float64), np.ones_like(load.pieces), n_ranks)
    else:
        whole_items = np.searchsorted(load.home, np.arange(n_ranks + 1) / n_ranks)
    return offsets(load.pieces)[whole_items]


def parts_between(pieces: Ints, first: int, end: int) -> Parts:
    """The items, or parts of items, between two positions."""
    start = offsets(pieces)
    item = np.arange(np.searchsorted(start, first, side="right") - 1, np.searchsorted(start[:-1], end))
    low, high = np.maximum(first - start[item], 0), np.minimum(end - start[item], pieces[item])
    return Parts(item[low < high], low[low < high], high[low < high])


def imbalance(loads: Floats) -> float:
    """The largest load over the mean, less one (Srivastava 2021, equation 2.6)."""
    return float(loads.max() / loads.mean() - 1) if loads.any() else 0.0
