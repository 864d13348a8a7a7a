"""Which kernel counts which sets. The estimates are for an H100 and only their ratios matter."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints, offsets
from gpubn.backends.cuda import subset_search, sweep, tables
from gpubn.backends.cuda.batch import CANDIDATES_PER_WARP, ROWS_PER_WARP, Groups
from gpubn.backends.cuda.layout import Layout
from gpubn.backends.cuda.searching import groups_by_size
from gpubn.backends.interface import Search

_SECONDS_TO_JUDGE = 1e-11
SMALL_REQUEST_SECONDS = 1e-4  # less than its launches take, and the other kernels compile once per size of set


class Method(IntEnum):
    LISTED_PLANES = 0  # subset search, on each item's own candidates
    SPAN_PLANES = 1  # subset search, on all variables between the first and the last candidate
    SWEEP = 2
    TABLES = 3


class Plan(NamedTuple):
    """An entry for each size of set in each item."""

    item: Ints
    size: Ints  # fixed members included
    groups: Groups
    method: Ints
    seconds: Floats


def plan(layout: Layout, search: Search, n_candidates: Ints, span: range, pinned: Method | None = None) -> Plan:
    item, n_chosen, groups = groups_by_size(search, n_candidates, offsets(n_candidates))
    size, n_sets, n_candidates = n_chosen + search.n_fixed[item], groups.n_sets, groups.n_candidates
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
    small = seconds[Method.TABLES].sum() < SMALL_REQUEST_SECONDS
    method = np.full(len(item), Method.TABLES) if small else seconds.argmin(0)
    if pinned is not None:
        method[np.isfinite(seconds[pinned])] = pinned
    judging = _SECONDS_TO_JUDGE * (n_sets + 2.0) * n_candidates
    groups = groups._replace(rows_per_set=subset_search.rows_per_set(n_sets, strata))
    return Plan(item, size, groups, method, seconds.min(0) + judging)
