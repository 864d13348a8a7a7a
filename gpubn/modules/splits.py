"""Giving every inner node of a forest its regulators."""

from typing import TYPE_CHECKING

import numpy as np

from gpubn.arrays import Bits, Floats, Ints, expand
from gpubn.backends.module_types import Nodes
from gpubn.modules.sampler import Sampler
from gpubn.modules.settings import SPLIT_STREAMS, SplitSettings
from gpubn.parallel.checkpoint import Record
from gpubn.parallel.job import Job
from gpubn.parallel.partition import Load, Parts
from gpubn.parallel.streams import keys_for
from gpubn.results.trees import Forest, Splits

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules

PAIRS_PER_BATCH = 2**22  # of nodes and regulators, at about 50 bytes each
CELLS_PER_BATCH = 2**20  # of nodes and observations, which bounds the lists of candidates


def assign_splits(
    backend: "CpuModules", job: Job, forest: Forest, settings: SplitSettings, seed: int
) -> tuple[Forest, Splits]:
    """A node that has no candidate becomes a leaf, and loses its subtree."""
    inner = np.flatnonzero(forest.middle < forest.end)
    tree, offset = forest.tree[inner], forest.tree[inner] * forest.order.shape[1]
    nodes = Nodes(
        forest.order.ravel(), offset + forest.first[inner], offset + forest.middle[inner], offset + forest.end[inner]
    )
    keys = keys_for(seed, SPLIT_STREAMS, tree, forest.middle[inner])
    seconds = backend.bound_seconds(nodes).sum() / max(len(inner), 1) * (len(backend.regulators) + 500) / backend.speed

    def draw(block: range) -> Record:
        chosen = slice(block.start, block.stop)
        return {"draws": _draw_block(backend, job, nodes.take(chosen), keys[chosen], settings)}

    draws = job.in_blocks("splits, nodes done", len(inner), max(float(seconds), 1e-6), draw)["draws"]
    has_splits = draws[:, 0, 0, 0] >= 0
    forest, kept = forest.without_subtrees(inner[~has_splits])
    draws = draws[has_splits & kept[inner]]
    return forest, Splits(draws[:, :, 0].astype(np.int64), draws[:, :, 1], draws[:, :, 2])


def _draw_block(backend: "CpuModules", job: Job, nodes: Nodes, keys: Bits, settings: SplitSettings) -> Floats:
    """Shape (nodes, weighted or uniform, the fields of `Draws`, splits).

    The regulators of a large node are bounded by several ranks. The rank with the first of them then draws.
    """
    width, keep_perfect = len(backend.regulators), not settings.discard_perfect_splits
    # Exact scores cost about the square of a node's size, but only for a few regulators.
    seconds = backend.bound_seconds(nodes) * width + nodes.sizes * (3e-6 + 3e-8 * nodes.sizes)
    share = job.share(Load.of(seconds, np.full(len(keys), width)))
    whole = share.end - share.first == width
    shared, shared_counts, shared_bounds = _bound_together(
        backend, job, nodes, Parts(*(f[~whole] for f in share)), keep_perfect
    )

    def sample(chosen: Ints, counts: Ints, bounds: Floats) -> Floats:
        sampler = Sampler(
            backend, nodes.take(chosen), keys[chosen], counts.reshape(-1, width), bounds.reshape(-1, width), settings
        )
        weighted = sampler.weighted()
        uniform = sampler.uniform(np.flatnonzero(weighted.regulator[:, 0] >= 0))
        job.book(tests=sampler.n_scored)
        return np.array([weighted, uniform]).transpose(2, 0, 1, 3)

    with job.computing():
        led, own = share.item[~whole & (share.first == 0)], share.item[whole]
        found = [sample(led, shared_counts[np.searchsorted(shared, led)], shared_bounds[np.searchsorted(shared, led)])]
        filled = np.cumsum(np.maximum(width / PAIRS_PER_BATCH, nodes.sizes[own] / CELLS_PER_BATCH))
        for batch in np.split(own, np.flatnonzero(np.diff(filled.astype(np.int64))) + 1):
            ranges = np.zeros_like(batch), np.full(len(batch), width)
            found.append(sample(batch, *backend.bound_coarsely(nodes.take(batch), *ranges, keep_perfect)))
    return job.gather(np.concatenate([led, own]), np.concatenate(found))


def _bound_together(
    backend: "CpuModules", job: Job, nodes: Nodes, parts: Parts, keep_perfect: bool
) -> tuple[Ints, Ints, Floats]:
    """The nodes that were split between ranks, with all their counts and bounds."""
    width = len(backend.regulators)
    with job.computing():
        counts, bounds = backend.bound_coarsely(nodes.take(parts.item), parts.first, parts.end, keep_perfect)
    part, position = expand(parts.end - parts.first)
    pairs = parts.item[part] * width + parts.first[part] + position
    shared = np.unique(job.ranks.concatenate(parts.item))
    return shared, job.gather(pairs, counts).reshape(-1, width), job.gather(pairs, bounds).reshape(-1, width)
