"""Modules as the dense parts of the graph that joins genes by how often the runs put them together.

Genes that share a cluster in every run are one node, and weak links are never stored, so the graph stays sparse.
"""

import numpy as np
from scipy import sparse

from gpubn.arrays import Bools, Floats, Ints
from gpubn.modules.settings import ConsensusSettings

_SMALLEST_MEMBERSHIP = 1e-5
_ENTRIES_PER_BLOCK = 2**24


def consensus(clusterings: Ints, settings: ConsensusSettings) -> list[Ints]:
    """`clusterings` has shape (runs, genes), with -1 for no cluster. Returns the modules in the order found."""
    n_runs, n = clusterings.shape
    node_of, sizes, labels = np.arange(n), np.ones(n), np.where(clusterings < 0, -1 - np.arange(n), clusterings)
    if not settings.overlapping:  # removing edges would tell such genes apart
        _, firsts, inverse = np.unique(labels, axis=1, return_index=True, return_inverse=True)
        node_of = np.argsort(np.argsort(firsts))[inverse.ravel()]
        sizes, labels = np.bincount(node_of).astype(np.float64), labels[:, np.sort(firsts)]
    original = counts = _shared_runs(labels, settings.min_weight)
    nodes, modules = np.arange(len(sizes)), []
    while (linked := (np.diff(counts.indptr) > 1) | (sizes[nodes] > 1)).any():
        if not linked.all():
            counts, nodes = counts[linked][:, linked], nodes[linked]
        membership = _leading_vector(counts, sizes[nodes], n_runs, settings)
        inside = _densest(counts, sizes[nodes], membership)
        found, weights = nodes[inside], sizes[nodes[inside]]
        density = weights @ original[found][:, found] @ weights / n_runs / weights.sum()
        if weights.sum() >= settings.min_size and density >= settings.min_density:
            modules.append(np.flatnonzero(np.isin(node_of, found)))
        entries = counts.tocoo()
        dropped = (
            inside[entries.row] & inside[entries.col] & (entries.row != entries.col) if settings.overlapping else None
        )
        if dropped is not None and dropped.any():
            counts = sparse.csr_array(
                (entries.data[~dropped], (entries.row[~dropped], entries.col[~dropped])), counts.shape
            )
        else:
            counts, nodes = counts[~inside][:, ~inside], nodes[~inside]
    return modules


def _shared_runs(labels: Ints, min_weight: float) -> sparse.csr_array:
    """For each pair, the number of runs in which it shares a cluster, if that share is above `min_weight`."""
    n_runs, n = labels.shape
    _, columns = np.unique(labels.astype(np.int64) * n_runs + np.arange(n_runs)[:, None], return_inverse=True)
    member = sparse.csr_array((np.ones(labels.size), (np.tile(np.arange(n), n_runs), columns.ravel())))
    transposed, step, blocks = member.T.tocsr(), max(_ENTRIES_PER_BLOCK // n, 1), []
    for first in range(0, n, step):
        block = member[first : first + step] @ transposed
        block.data[block.data / n_runs <= min_weight] = 0
        block.eliminate_zeros()
        blocks.append(block.sorted_indices())
    return sparse.vstack(blocks, format="csr")


def _leading_vector(counts: sparse.csr_array, sizes: Floats, n_runs: int, settings: ConsensusSettings) -> Floats:
    """Power iteration from the best-connected gene. An entry is the value of each gene of its node."""
    summed, previous = np.zeros(len(sizes)), 1.0
    summed[np.argmax(counts @ sizes)] = 1
    for _ in range(settings.max_iterations):
        vector = counts @ summed / n_runs
        norm = float(np.sqrt((sizes * vector * vector).sum()))
        vector /= norm
        if abs(norm - previous) <= settings.tolerance * previous:
            break
        summed, previous = sizes * vector, norm
    return vector


def _densest(counts: sparse.csr_array, sizes: Floats, membership: Floats) -> Bools:
    """Flags the genes from some membership upwards that have the most weight per gene; on a tie, the most genes."""
    support = np.flatnonzero(membership > _SMALLEST_MEMBERSHIP)
    values = membership[support].astype(np.float32)  # rounding must not part genes that are alike
    thresholds, level = np.unique(-values, return_inverse=True)
    entries, weights = counts[support][:, support].tocoo(), sizes[support]
    joins_at = np.maximum(level[entries.row], level[entries.col])
    total = np.cumsum(
        np.bincount(joins_at, entries.data * weights[entries.row] * weights[entries.col], len(thresholds))
    )
    density = total / np.cumsum(np.bincount(level, weights))
    inside = np.zeros(len(sizes), np.bool_)
    inside[support[level <= np.flatnonzero(density == density.max())[-1]]] = True
    return inside
