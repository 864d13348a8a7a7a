"""The first assignment: seeded k-means into more clusters than wanted, then Segal's merges down to their number.

Alone, k-means would cut large modules in two and lump small ones. Its points and centres are whole numbers, so every
product is exact and no linear algebra library can change the result.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from gpubn.arrays import Floats, Ints, Lists
from gpubn.modules.settings import START_STREAMS
from gpubn.parallel.streams import keys_for, uniforms

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules

CLUSTERS_PER_MODULE = 3
_STEPS_PER_DEVIATION, _SEEDING_ROUNDS, _LLOYD_STEPS, _GENES_PER_CHUNK = 64, 16, 4, 512


def first_assignment(backend: "CpuModules", n_modules: int, seed: int) -> Ints:
    """Every module gets a gene."""
    cluster_of = _k_means(backend.values, min(CLUSTERS_PER_MODULE * n_modules, len(backend.values)), seed)
    clusters = Lists.from_pairs(int(cluster_of.max()) + 1, cluster_of, np.arange(len(cluster_of)))
    return _merge(backend, backend.observation_sums(clusters), n_modules)[cluster_of]


def _k_means(values: Floats, count: int, seed: int) -> Ints:
    points = np.where(values == values, values, np.nanmean(values, axis=1, keepdims=True))
    lowest, highest = points.min(), points.max()
    points = np.rint((points - lowest) * min(_STEPS_PER_DEVIATION / points.std(), 2**14 / (highest - lowest)))
    seeds = _seeds(points, count, seed)
    centres = points[seeds]
    for _ in range(_LLOYD_STEPS):
        cluster_of = _nearest(points, centres)[0]
        cluster_of[seeds] = np.arange(len(seeds))  # so that none is empty
        sizes = np.bincount(cluster_of)
        sums = sparse.csr_array((np.ones(len(points)), (cluster_of, np.arange(len(points))))) @ points
        centres = np.rint(sums / sizes[:, None])
    return cluster_of


def _nearest(points: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """Each point's centre, and its squared distance less its own squared length."""
    found, lengths = [], (centres * centres).sum(1)
    for first in range(0, len(points), _GENES_PER_CHUNK):
        distances = lengths - 2 * (points[first : first + _GENES_PER_CHUNK] @ centres.T)
        found.append((distances.argmin(1), distances.min(1)))
    nearest, distances = map(np.concatenate, zip(*found, strict=True))
    return nearest, distances


def _seeds(points: Floats, count: int, seed: int) -> Ints:
    """As in k-means++, points far from all seeds are the likeliest to be next; but several are drawn at once."""
    lengths, distances, seeds = (points * points).sum(1), np.full(len(points), 2.0**62), np.zeros(0, np.int64)
    for round_, part in enumerate(np.array_split(np.arange(count), min(_SEEDING_ROUNDS, count))):
        waits = uniforms(keys_for(seed, START_STREAMS, round_), len(points))[0] / (distances + 1) ** 2
        waits[seeds] = np.inf
        drawn = np.argsort(waits, kind="stable")[: len(part)]
        seeds, distances = np.append(seeds, drawn), np.minimum(distances, lengths + _nearest(points, points[drawn])[1])
    return seeds


def _merge(backend: "CpuModules", sums: Floats, n_modules: int) -> Ints:
    """Join the two clusters that gain most, again and again. Every observation counts as a leaf of its own."""
    everyone = np.arange(len(sums))
    alone = backend.joint_scores(sums, everyone, np.zeros_like(sums[0]))
    gains, module_of = np.full((len(sums), len(sums)), -np.inf), everyone.copy()

    def weigh(a: int, others: Ints) -> None:
        gains[a, others] = gains[others, a] = backend.joint_scores(sums, others, sums[a]) - alone[others] - alone[a]

    for a in range(len(sums)):
        weigh(a, everyone[:a])
    partner = gains.argmax(1)
    for _ in range(len(sums) - n_modules):
        a = int(gains[everyone, partner].argmax())
        b = partner[a]
        sums[a], alone[a] = sums[a] + sums[b], alone[a] + alone[b] + gains[a, b]
        gains[b] = gains[:, b] = -np.inf
        module_of[module_of == b] = a
        weigh(a, np.flatnonzero((module_of == everyone) & (everyone != a)))
        stale = np.flatnonzero((module_of == everyone) & ((partner == a) | (partner == b)))
        partner[stale] = gains[stale].argmax(1)
    return np.unique(module_of, return_inverse=True)[1]
