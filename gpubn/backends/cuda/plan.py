"""Which kernel counts which sets. The estimates are for an H100 and only their ratios matter."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cuda import subset_search, sweep, tables
from gpubn.backends.cuda.batch import CANDIDATES_PER_WARP, ROWS_PER_WARP
from gpubn.backends.cuda.layout import Layout
from gpubn.backends.interface import Search
from gpubn.backends.subsets import binomials, subset_sizes

_SECONDS_TO_JUDGE = 1e-11


class Method(IntEnum):
    LISTED_PLANES = 0  # subset search, on each item's own candidates
    SPAN_PLANES = 1  # subset search, on all variables between the first and the last candidate
    SWEEP = 2
    TABLES = 3


class Plan(NamedTuple):
    """An entry for each size of set in each item."""

    item: Ints
    size: Ints  # fixed members included
    first_rank: Ints
    n_sets: Ints
    strata: Floats  # expected
    method: Ints
    seconds: Floats


def plan(layout: Layout, search: Search, n_candidates: Ints, span: range, pinned: Method | None = None) -> Plan:
    item, n_chosen, first_rank, n_sets = _by_size(layout.test.n_variables, search, n_candidates)
    size, n_candidates = n_chosen + search.n_fixed[item], n_candidates[item]
    strata = layout.test.expected_strata(search, item, n_chosen)
    cells = strata * layout.test.levels[search.target[item]]

    listed = subset_search.seconds(layout, n_sets, n_candidates, size, strata)
    per_test = strata * subset_search.step_seconds(layout) / (ROWS_PER_WARP * CANDIDATES_PER_WARP)
    in_span = n_sets * (per_test + _SECONDS_TO_JUDGE / 2) * len(span)
    seconds = np.stack(
        [
            listed,
            np.where(np.isfinite(listed) & (not layout.test.has_unpacked), in_span, np.inf),
            n_sets * sweep.seconds_per_set(layout, span, cells),
            n_sets * tables.seconds_per_test(layout, size, cells) * n_candidates,
        ]
    )
    method = seconds.argmin(0)
    if pinned is not None:
        method[np.isfinite(seconds[pinned])] = pinned
    judging = _SECONDS_TO_JUDGE * (n_sets + 2.0) * n_candidates
    return Plan(item, size, first_rank, n_sets, strata, method, seconds.min(0) + judging)


def _by_size(n_variables: int, search: Search, n_candidates: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Split the items where the size of their subsets changes. Returns items, sizes, first ranks and counts."""
    item = np.flatnonzero((search.first < search.end) & (n_candidates > 0))
    n_free, n_left = search.n_free[item], (search.end - search.first)[item]
    size, rank = subset_sizes(n_variables, n_free, search.first[item])
    found = []
    while True:
        n_sets = np.minimum(n_left, binomials(n_variables)[size, n_free] - rank)
        found.append((item, size, rank, n_sets))
        more = n_sets < n_left
        if not more.any():
            items, sizes, ranks, counts = map(np.concatenate, zip(*found, strict=True))
            return items, sizes, ranks, counts
        item, n_free, n_left, size = item[more], n_free[more], (n_left - n_sets)[more], size[more] + 1
        rank = np.zeros_like(item)
