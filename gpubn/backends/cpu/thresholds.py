"""The best threshold of a regulator at a leaf, by the Bayesian score. kernels/thresholds.cu is the twin of this."""

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.blocks import Scorer, block_score, score_all
from gpubn.backends.cpu.gene_sweep import Room
from gpubn.backends.cpu.jit import kernel
from gpubn.backends.module_types import COUNT, SCORE, SQUARES, SUM, Leaves


@kernel
def best_splits(
    scorer: Scorer,
    leaves: Leaves,
    orders: Ints,
    regulators: Floats,
    min_leaf: int,
    room: Room,
    first: int,
    step: int,
    gains: Floats,
    observations: Ints,
) -> None:
    """For every `step`th candidate, which is leaf * regulators + regulator. Without a split, the gain is -inf."""
    left, right, members = room.work, room.totals, room.labels
    for i in range(len(gains)):
        leaf, regulator = divmod(first + i * step, len(orders))
        sums, holds, order, values = (
            leaves.sums[leaves.module[leaf]],
            leaves.holds[leaf],
            orders[regulator],
            regulators[regulator],
        )
        n, count, total, squares = 0, 0.0, 0.0, 0.0
        for at in range(len(order)):
            members[np.uint64(n)] = order[at]
            n += holds[np.uint32(order[at])]
        gains[i], observations[i] = -np.inf, -1
        if n < 2 * min_leaf:
            continue
        for at in range(n):
            o = np.uint32(members[at])
            count, total, squares = count + sums[COUNT, o], total + sums[SUM, o], squares + sums[SQUARES, o]
            left[COUNT, at], left[SUM, at], left[SQUARES, at] = count, total, squares
        for at in range(n):
            right[COUNT, at], right[SUM, at] = count - left[COUNT, at], total - left[SUM, at]
            right[SQUARES, at] = squares - left[SQUARES, at]
        score_all(scorer, left, n - min_leaf)
        score_all(scorer, right, n - min_leaf)
        best = -np.inf
        for at in range(np.uint64(min_leaf - 1), np.uint64(n - min_leaf)):
            score = left[SCORE, at] + right[SCORE, at]
            if score > best and values[members[at]] < values[members[at + 1]]:
                best, observations[i] = score, members[at]
        gains[i] = best - block_score(scorer, count, total, squares)
