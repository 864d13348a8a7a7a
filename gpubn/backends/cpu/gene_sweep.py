"""GaneSH's sweep over genes.

The genes to move are known in advance, and the groups of observations do not change. So the gains of a batch of genes
in all clusters are computed at once, on any device or rank. Placing them is sequential, and corrects the gains of
just the two clusters that a move changes.
"""

import math
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.arithmetic import uniform
from gpubn.backends.cpu.blocks import NEW_WEIGHT, Scorer, add_to_all, block_score, draw, score_all
from gpubn.backends.cpu.jit import kernel, routine
from gpubn.backends.cpu.observation_sweep import add_cells, with_cell
from gpubn.backends.module_types import COUNT, SCORE, SQUARES, SUM, Coclustering

COMMIT, TRY = np.bool_(True), np.bool_(False)  # numba would compile a copy of the callee for each Python literal


class GeneSweep(NamedTuple):
    """One run's state. An emptied cluster keeps its number, and a new one takes the next."""

    key: int  # its stream holds n picks, n draws, 2 n merges, then m numbers for each new cluster
    n_clusters: Ints  # one number
    cluster_of: Ints
    sizes: Ints  # [cluster]
    order: Ints  # [cluster, observation], by group
    first_block: Ints  # [cluster]
    block_end: Ints  # [block], in the cluster's order
    blocks: Floats  # [block, 4]


class Room(NamedTuple):
    """A thread's working memory."""

    work: Floats  # [4, anything up to a count of clusters, observations or genes in a batch]
    totals: Floats  # the same shape
    log_weights: Floats
    weights: Ints
    labels: Ints


def new_sweep(state: Coclustering, key: int) -> GeneSweep:
    """Every pick may open a cluster. Pages that none reaches cost no memory."""
    n, m = len(state.cluster_of), state.group_of.shape[1]
    most, most_blocks = (
        len(state.group_of) + n,
        int(state.group_of.max(1).sum()) + len(state.group_of) + n * math.isqrt(m),
    )
    sizes, first_block = np.bincount(state.cluster_of, minlength=most), np.zeros(most + 1, np.int64)
    layout = np.zeros((most, m), np.int32), first_block, np.zeros(most_blocks, np.int32), np.zeros((most_blocks, 4))
    return GeneSweep(key, np.zeros(1, np.int64), state.cluster_of.astype(np.int64), sizes, *layout)


def new_room(length: int) -> Room:
    return Room(
        np.zeros((4, length)),
        np.zeros((4, length)),
        np.zeros(length),
        np.zeros(length, np.int64),
        np.zeros(length, np.int32),
    )


@routine
def _open_cluster(sweep: GeneSweep, group_of: Ints, ends: Ints) -> int:
    """Append an empty cluster with these groups, which may have gaps."""
    cluster, m = sweep.n_clusters[0], sweep.order.shape[1]
    for group in range(m):
        ends[group] = 0
    for observation in range(m):
        ends[group_of[observation]] += 1
    block, position = sweep.first_block[cluster], 0
    for group in range(m):
        size, ends[group] = ends[group], position
        if size:
            position += size
            sweep.block_end[block], block = position, block + 1
    for observation in range(m):
        sweep.order[cluster, ends[group_of[observation]]] = observation
        ends[group_of[observation]] += 1
    sweep.first_block[cluster + 1], sweep.n_clusters[0] = block, cluster + 1
    return cluster


@routine
def _change(
    scorer: Scorer, sweep: GeneSweep, cluster: int, cells: Floats, sign: float, commit: np.bool_
) -> tuple[float, float]:
    """Add a gene's cells to a cluster, or remove them. Returns the change in its score, and the gene's score alone."""
    position, change, alone, blocks = 0, 0.0, 0.0, sweep.blocks
    for block in range(sweep.first_block[cluster], sweep.first_block[cluster + 1]):
        count = total = squares = 0.0
        for at in range(position, sweep.block_end[block]):
            count, total, squares = with_cell((count, total, squares), cells[np.uint32(sweep.order[cluster, at])])
        position = sweep.block_end[block]
        alone += 0.0 if commit else block_score(scorer, count, total, squares)
        count, total = blocks[block, COUNT] + sign * count, blocks[block, SUM] + sign * total
        squares = blocks[block, SQUARES] + sign * squares
        score = block_score(scorer, count, total, squares)
        change += score - blocks[block, SCORE]
        if commit:
            blocks[block, COUNT], blocks[block, SUM], blocks[block, SQUARES], blocks[block, SCORE] = (
                count,
                total,
                squares,
                score,
            )
    return change, alone


@kernel
def begin_sweep(scorer: Scorer, values: Floats, sweep: GeneSweep, room: Room, group_of: Ints) -> None:
    for cluster in range(len(group_of)):
        _open_cluster(sweep, group_of[cluster], room.weights)
    for gene in range(len(values)):
        _change(scorer, sweep, sweep.cluster_of[gene], values[gene], 1.0, COMMIT)


@kernel
def gene_gains(
    scorer: Scorer, sweep: GeneSweep, room: Room, batch: Floats, gains: Floats, skipped: int, first: int, end: int
) -> None:
    """How much each gene of a batch, shape (observations, genes), would add to the score of each cluster in a range.

    The first `skipped` genes are left out. kernels/gene_gains.cu is the twin of this.
    """
    n, work = batch.shape[1] - skipped, room.work
    counts, totals, squares, scores = work[COUNT], work[SUM], work[SQUARES], work[SCORE]
    for cluster in range(first, end):
        if not sweep.sizes[cluster]:
            continue
        out, order, position = gains[cluster, skipped:], sweep.order[cluster], 0
        for i in range(n):
            out[i] = 0.0
        for block in range(sweep.first_block[cluster], sweep.first_block[cluster + 1]):
            count, total, square, score = sweep.blocks[block]
            for i in range(n):
                counts[i], totals[i], squares[i] = count, total, square
            while position + 4 <= sweep.block_end[block]:  # four observations per load and store of the sums
                a, b = batch[order[position], skipped:], batch[order[position + 1], skipped:]
                c, d = batch[order[position + 2], skipped:], batch[order[position + 3], skipped:]
                for i in range(n):
                    sums = with_cell(with_cell((counts[i], totals[i], squares[i]), a[i]), b[i])
                    counts[i], totals[i], squares[i] = with_cell(with_cell(sums, c[i]), d[i])
                position += 4
            while position < sweep.block_end[block]:
                add_cells(batch[order[position], skipped:], n, counts, totals, squares)
                position += 1
            score_all(scorer, work, n)
            for i in range(n):
                out[i] += scores[i] - score


@kernel
def place_genes(
    scorer: Scorer,
    values: Floats,
    sweep: GeneSweep,
    room: Room,
    genes: Ints,
    batch: Floats,
    gains: Floats,
    first_pick: int,
) -> None:
    """Take each gene of a batch out, and draw its new cluster. `gains` has room for as many new clusters as genes."""
    n, m = values.shape
    for i in range(len(genes)):
        gene, n_clusters, pick = genes[i], sweep.n_clusters[0], first_pick + i
        own = sweep.cluster_of[gene]
        change, alone = _change(scorer, sweep, own, values[gene], -1.0, TRY)
        for cluster in range(n_clusters):
            room.log_weights[cluster] = gains[cluster, i] - alone if sweep.sizes[cluster] else -np.inf
        room.log_weights[own] = -change - alone if sweep.sizes[own] > 1 else -np.inf
        room.log_weights[n_clusters] = NEW_WEIGHT
        target = draw(room.log_weights, n_clusters + 1, room.weights, sweep.key, n + pick)
        if target == own:
            continue
        if target == n_clusters:
            for observation in range(m):
                room.labels[observation] = uniform(sweep.key, 4 * n + pick * m + observation) * int(math.sqrt(m))
            _open_cluster(sweep, room.labels, room.weights)
        sweep.cluster_of[gene] = target
        for cluster, step in ((own, -1), (target, 1)):
            sweep.sizes[cluster] += step
            _change(scorer, sweep, cluster, values[gene], float(step), COMMIT)
            gene_gains(scorer, sweep, room, batch, gains, i + 1, cluster, cluster + 1)


@kernel
def leaving_gains(scorer: Scorer, values: Floats, sweep: GeneSweep, genes: Ints, gains: Floats) -> None:
    """How each gene's cluster would score without it, against now. The last gene of a cluster cannot leave."""
    for i in range(len(genes)):
        own = sweep.cluster_of[genes[i]]
        gains[i] = _change(scorer, sweep, own, values[genes[i]], -1.0, TRY)[0] if sweep.sizes[own] > 1 else -np.inf


@kernel
def move_gene(scorer: Scorer, values: Floats, sweep: GeneSweep, gene: int, target: int, least_gain: float) -> bool:
    """Only if that gains enough, and empties no cluster."""
    own, cells = sweep.cluster_of[gene], values[gene]
    gain = _change(scorer, sweep, own, cells, -1.0, TRY)[0] + _change(scorer, sweep, target, cells, 1.0, TRY)[0]
    if gain <= least_gain or sweep.sizes[own] == 1:
        return False
    sweep.cluster_of[gene] = target
    for cluster, step in ((own, -1), (target, 1)):
        sweep.sizes[cluster] += step
        _change(scorer, sweep, cluster, cells, float(step), COMMIT)
    return True


@kernel
def merge_clusters(scorer: Scorer, values: Floats, sweep: GeneSweep, room: Room, sums: Floats) -> None:
    """Offer each cluster to all others, as one block. The receiver keeps its groups. `sums` is (3, observations)."""
    n, m = values.shape
    n_clusters, totals, joined = sweep.n_clusters[0], room.totals, room.work
    for cluster in range(n_clusters):
        _add_up(sweep, cluster, totals)
    for own in range(n_clusters):
        if not sweep.sizes[own]:
            continue
        add_to_all(totals, n_clusters, totals[COUNT, own], totals[SUM, own], totals[SQUARES, own], joined)
        score_all(scorer, joined, n_clusters)
        for cluster in range(n_clusters):
            gain = joined[SCORE, cluster] - totals[SCORE, cluster] - totals[SCORE, own]
            room.log_weights[cluster] = gain if sweep.sizes[cluster] else -np.inf
        room.log_weights[own] = 0.0
        target = draw(room.log_weights, n_clusters, room.weights, sweep.key, 2 * n + own)
        if target == own:
            continue
        for row in range(3):
            for observation in range(m):
                sums[row, observation] = 0.0
        for gene in range(n):
            if sweep.cluster_of[gene] == own:
                sweep.cluster_of[gene] = target
                add_cells(values[gene], m, sums[COUNT], sums[SUM], sums[SQUARES])
        sweep.sizes[target], sweep.sizes[own] = sweep.sizes[target] + sweep.sizes[own], 0
        _add_sums(scorer, sweep, target, sums)
        _add_up(sweep, target, totals)


@routine
def _add_sums(scorer: Scorer, sweep: GeneSweep, cluster: int, sums: Floats) -> None:
    position = 0
    for block in range(sweep.first_block[cluster], sweep.first_block[cluster + 1]):
        sizes = sweep.blocks[block]
        for at in range(position, sweep.block_end[block]):
            for row in range(3):
                sizes[row] += sums[row, sweep.order[cluster, at]]
        sizes[SCORE], position = block_score(scorer, sizes[COUNT], sizes[SUM], sizes[SQUARES]), sweep.block_end[block]


@routine
def _add_up(sweep: GeneSweep, cluster: int, totals: Floats) -> None:
    for row in range(4):
        totals[row, cluster] = 0.0
        for block in range(sweep.first_block[cluster], sweep.first_block[cluster + 1]):
            totals[row, cluster] += sweep.blocks[block, row]


def end_sweep(sweep: GeneSweep) -> Coclustering:
    kept = np.flatnonzero(sweep.sizes)
    group_of = np.empty((len(kept), sweep.order.shape[1]), np.int32)
    for row, cluster in enumerate(kept):
        ends = sweep.block_end[sweep.first_block[cluster] : sweep.first_block[cluster + 1]]
        group_of[row, sweep.order[cluster]] = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    return Coclustering(np.searchsorted(kept, sweep.cluster_of).astype(np.int32), group_of)
