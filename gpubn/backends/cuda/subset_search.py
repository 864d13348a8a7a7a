"""Launches subset_search.cu."""

import cupy
import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cuda.batch import CANDIDATES_PER_WARP, ROWS_PER_WARP, Batch, DeviceGroups, Groups
from gpubn.backends.cuda.launch import DeviceArray, kernel, launch
from gpubn.backends.cuda.layout import CHUNK, Layout

LARGEST_SET = 8  # the kernel holds a register per member
SETS_PER_SHARED_GROUP = 256  # whose planes stay in the L2 cache while the candidates stream past


def defines(most_levels: int, complete: bool, size: int, one_target: bool, tensor_cores: bool) -> tuple[str, ...]:
    derive_last = complete and most_levels <= 4
    x_levels, y_planes = (
        (most_levels, most_levels - 1) if derive_last else (min(most_levels, 3), min(most_levels + 1, 4))
    )
    numbers = {"SET_SIZE": size, "X_LEVELS": x_levels, "Y_PLANES": y_planes}
    flags = {"ONE_TARGET": one_target, "DERIVE_LAST": derive_last, "TENSOR_CORES": tensor_cores}
    return tuple(f"{name}={int(value)}" for name, value in (numbers | flags).items())


def rows_per_set(n_sets: Ints, strata: Floats) -> Ints:
    """A row per set, unless a row per stratum leaves fewer rows of the warps idle."""
    spread = np.ceil(np.minimum(strata, 1024) / ROWS_PER_WARP).astype(np.int64)
    return np.where(
        n_sets * spread < np.ceil(n_sets / ROWS_PER_WARP) * np.minimum(strata, 1024), spread * ROWS_PER_WARP, 1
    )


def step_seconds(layout: Layout) -> float:
    """The time of one stratum for one warp's tests, with the whole card busy."""
    passes = 1.0 if layout.most_levels <= 3 else max(layout.most_levels * layout.test.typical_levels / 9, 2)
    return passes * (1.5e-9 + 3e-10 * -(-layout.n_rows // CHUNK))


def seconds(layout: Layout, n_sets: Ints, n_candidates: Ints, size: Ints, strata: Floats) -> Floats:
    steps = np.minimum(np.ceil(n_sets / ROWS_PER_WARP) * strata, n_sets * np.ceil(strata / ROWS_PER_WARP))
    addressable = layout.planes.size < 2**34  # the kernel's offsets are 32 bits, in units of four words
    feasible = (size <= LARGEST_SET) & addressable
    return np.where(feasible, steps * np.ceil(n_candidates / CANDIDATES_PER_WARP) * step_seconds(layout), np.inf)


def count(layout: Layout, batch: Batch, tensor_cores: bool, one_target: bool = True) -> DeviceArray:
    statistics = cupy.zeros(batch.groups.n_tests, np.int64)
    variant = defines(layout.most_levels, not layout.test.incomplete.any(), batch.size, one_target, tensor_cores)
    planes = layout.planes, np.int32(layout.n_words // 4), layout.first_plane, layout.packed_levels
    search = kernel("subset_search.cu", "subset_search", *variant)
    launch(
        search,
        32 * batch.groups.n_warps,
        *batch.groups.arguments,
        batch.sets,
        batch.who,
        *planes,
        layout.xlogx,
        statistics,
    )
    return statistics


def count_span(layout: Layout, batch: Batch, span: range, tensor_cores: bool) -> DeviceArray:
    """Count every set against all variables of a span, so that different targets can share a warp."""
    n_sets = np.diff([*range(0, batch.groups.n_sets, SETS_PER_SHARED_GROUP), batch.groups.n_sets])
    ones = np.ones_like(n_sets)
    groups = DeviceGroups(Groups.for_counting(n_sets, ones * span.start, ones * len(span), ones))
    return count(layout, batch._replace(groups=groups, who=layout.everyone), tensor_cores, one_target=False)
