"""The module learners' computations on all cores. The CUDA back end replaces the parallel ones."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpubn.arrays import Bits, Bools, Codes, Floats, Ints, Lists, expand, offsets
from gpubn.backends.cpu import blocks, gene_sweep, observation_sweep, splits, thresholds
from gpubn.backends.cpu.gene_sweep import GeneSweep
from gpubn.backends.cpu.workers import Workers
from gpubn.backends.module_types import N_BINS, Coclustering, Leaves, Nodes, Prior, SplitValues
from gpubn.tables.discretize import cut

MOST_COUNT_TERMS = 2**20
_CANDIDATES_PER_ITEM = 64


class Memory(NamedTuple):
    room: gene_sweep.Room
    chain: observation_sweep.Chain
    points: Floats
    seen: Ints


class GeneBatch(NamedTuple):
    """Consecutive picks of one gene sweep."""

    sweep: GeneSweep
    first_pick: int
    genes: Ints
    cells: Floats  # [observation, pick]
    gains: Floats  # [cluster, pick], with room for new clusters

    @property
    def n_clusters(self) -> int:
        return int(self.sweep.n_clusters[0])


class CpuModules:
    """`values` has shape (genes, observations), and `regulators` likewise. NaN is missing."""

    picks_per_batch = 64
    speed = 1.0  # roughly, against one core; for the first guess at the length of a step

    def __init__(self, values: Floats, regulators: Floats, prior: Prior, n_threads: int) -> None:
        self.values, self.regulators = values, regulators
        self._workers, self._per_thread = Workers(n_threads), threading.local()
        terms = np.empty(min(2 * values.size + 64, MOST_COUNT_TERMS))
        constant = blocks.fill_count_terms(*prior, terms)
        self._scorer = blocks.Scorer(*prior, constant, terms)
        self.block_score: Callable[[float, float, float], float] = functools.partial(blocks.block_score, self._scorer)

    def _memory(self) -> Memory:
        if not hasattr(self._per_thread, "memory"):
            n, m = self.values.shape
            room = gene_sweep.new_room(max(2 * n + 1, m, len(self.regulators), self.picks_per_batch))
            self._per_thread.memory = Memory(
                room, observation_sweep.new_chain(m), splits.new_points(m), np.zeros(2 * m, np.int64)
            )
        return self._per_thread.memory

    def _each(self, task: Callable[[int], Any], n_items: int, seconds: float) -> list[Any]:
        slices = self._workers.map(lambda first, end: [*map(task, range(first, end))], np.full(n_items, seconds))
        return [result for results in slices for result in results]

    def draw(self, log_weights: Floats, start: Ints, chances: Floats) -> tuple[Ints, Floats]:
        """From each list of log-weights, a position per chance in [0, 1), and the logarithm of its total weight."""
        picks, log_totals = np.zeros(chances.shape, np.int64), np.empty(len(chances))

        def run(first: int, end: int) -> None:
            blocks.draw_from_lists(
                log_weights, start, chances, self._memory().room.weights, picks, log_totals, first, end
            )

        self._workers.map(run, 3e-9 * np.diff(start) + 2e-8 * chances.shape[1])
        return picks, log_totals

    def observation_sums(self, clusters: Lists) -> Floats:
        """Shape (clusters, 3, observations): the count, sum and sum of squares of a cluster's cells."""
        sums = np.zeros((clusters.n_rows, 3, self.values.shape[1]))
        add = functools.partial(observation_sweep.add_genes, self.values, *clusters, sums)
        self._workers.map(add, 5e-10 * clusters.sizes * self.values.shape[1])
        return sums

    def joint_scores(self, sums: Floats, clusters: Ints, added: Floats) -> Floats:
        scores = np.empty(len(clusters))

        def run(first: int, end: int) -> None:
            blocks.joint_scores(
                self._scorer, sums, clusters[first:end], added, self._memory().room.work, scores[first:end]
            )

        self._workers.map(run, np.full(len(clusters), 2e-9 * added.shape[1]))
        return scores

    def sweep_seconds(self, group_of: Ints, n_sweeps: int) -> Floats:
        return n_sweeps * group_of.shape[1] * (1e-7 + 4e-9 * group_of.max(1, initial=0))

    def sweep_observations(self, sums: Floats, group_of: Ints, keys: Bits, n_sweeps: int) -> Ints:
        """The groups of each cluster after more sweeps. Those given may have gaps in their numbers."""
        group_of, streams = group_of.astype(np.int32), keys.view(np.int64)

        def run(first: int, end: int) -> None:
            chain = self._memory().chain
            observation_sweep.sweep_observations(self._scorer, chain, sums, group_of, streams, n_sweeps, first, end)

        self._workers.map(run, self.sweep_seconds(group_of, n_sweeps))
        return group_of

    def begin_gene_sweeps(self, states: list[Coclustering], keys: Bits) -> list[GeneSweep]:
        def begin(run: int) -> GeneSweep:
            sweep = gene_sweep.new_sweep(states[run], int(keys.view(np.int64)[run]))
            gene_sweep.begin_sweep(self._scorer, self.values, sweep, self._memory().room, states[run].group_of)
            return sweep

        return self._each(begin, len(states), 3e-9 * self.values.size)

    def gene_batch(self, sweep: GeneSweep, first_pick: int, genes: Ints) -> GeneBatch:
        gains = np.empty((sweep.n_clusters[0] + len(genes), len(genes)))
        return GeneBatch(sweep, first_pick, genes, self.values[genes].T.copy(), gains)

    def weigh_genes(self, batches: list[GeneBatch], clusters: list[range]) -> None:
        """Fill each batch's gains for a range of its clusters."""
        start = offsets(np.array([len(span) for span in clusters], np.int64)).tolist()

        def run(first: int, end: int) -> None:
            for batch, span, at in zip(batches, clusters, start, strict=False):
                if part := span[max(first - at, 0) : max(end - at, 0)]:
                    arrays = batch.sweep, self._memory().room, batch.cells, batch.gains
                    gene_sweep.gene_gains(self._scorer, *arrays, 0, part.start, part.stop)

        self._workers.map(run, np.full(start[-1], 1e-10 * self.values.shape[1] * self.picks_per_batch))

    def place_genes(self, batches: list[GeneBatch]) -> None:
        def place(run: int) -> None:
            sweep, first_pick, genes, cells, gains = batches[run]
            gene_sweep.place_genes(
                self._scorer, self.values, sweep, self._memory().room, genes, cells, gains, first_pick
            )

        self._each(place, len(batches), 2e-8 * self.values.shape[1] * self.picks_per_batch)

    def end_gene_sweeps(self, sweeps: list[GeneSweep]) -> list[Coclustering]:
        """Merge clusters, and close the gaps in their numbers."""

        def end(run: int) -> Coclustering:
            sums = np.empty((3, self.values.shape[1]))
            gene_sweep.merge_clusters(self._scorer, self.values, sweeps[run], self._memory().room, sums)
            return gene_sweep.end_sweep(sweeps[run])

        return self._each(end, len(sweeps), 1e-9 * self.values.size)

    def joining_gains(self, sweep: GeneSweep, genes: Ints, wanted: Bools) -> Floats:
        """Shape (genes, flagged clusters)."""
        only_wanted = sweep._replace(sizes=sweep.sizes[: len(wanted)] * wanted)  # empty clusters are skipped
        parts = np.array_split(genes, len(genes) // self.picks_per_batch + 1)
        batches = [self.gene_batch(only_wanted, 0, part) for part in parts]
        self.weigh_genes(batches, [range(len(wanted))] * len(batches))
        return np.vstack([batch.gains[: len(wanted)][wanted].T for batch in batches])

    def leaving_gains(self, sweep: GeneSweep, genes: Ints) -> Floats:
        gains = np.empty(len(genes))

        def run(first: int, end: int) -> None:
            gene_sweep.leaving_gains(self._scorer, self.values, sweep, genes[first:end], gains[first:end])

        self._workers.map(run, np.full(len(genes), 3e-9 * self.values.shape[1]))
        return gains

    def move_gene(self, sweep: GeneSweep, gene: int, cluster: int, least_gain: float) -> bool:
        return gene_sweep.move_gene(self._scorer, self.values, sweep, gene, cluster, least_gain)

    @functools.cached_property
    def filled_regulators(self) -> Floats:
        """A tree must send every observation one way, so a gap counts as the regulator's mean."""
        return np.where(np.isnan(self.regulators), np.nanmean(self.regulators, axis=1, keepdims=True), self.regulators)

    @functools.cached_property
    def _regulator_orders(self) -> Ints:
        return np.argsort(self.filled_regulators, axis=1, kind="stable").astype(np.int32)

    def best_splits(self, leaves: Leaves, candidates: range, min_leaf: int) -> tuple[Floats, Ints]:
        """For each candidate (leaf * regulators + regulator), the gain, and the last observation on the left."""
        gains, observations = np.empty(len(candidates)), np.empty(len(candidates), np.int32)
        search = self._scorer, leaves, self._regulator_orders, self.filled_regulators, min_leaf

        def run(first: int, end: int) -> None:
            part = slice(first * _CANDIDATES_PER_ITEM, end * _CANDIDATES_PER_ITEM)
            mine = candidates[part.start], candidates.step, gains[part], observations[part]
            thresholds.best_splits(*search, self._memory().room, *mine)

        seconds = 3e-9 * self.values.shape[1] * _CANDIDATES_PER_ITEM
        self._workers.map(run, np.full(len(candidates[::_CANDIDATES_PER_ITEM]), seconds))
        return gains, observations

    @functools.cached_property
    def _bins(self) -> Codes:
        bins = np.empty(self.regulators.shape, np.uint8)

        def run(first: int, end: int) -> None:
            bins[first:end] = cut(self.regulators[first:end], "quantile", N_BINS)

        self._workers.map(run, np.full(len(bins), 1e-7 * self.regulators.shape[1]))
        return bins

    def bound_seconds(self, nodes: Nodes) -> Floats:
        """Per regulator, on one core."""
        return 3e-7 + 3e-9 * nodes.sizes

    def bound_coarsely(self, nodes: Nodes, first: Ints, end: Ints, keep_perfect: bool) -> tuple[Ints, Floats]:
        """For a range of regulators per node, flat: the number of candidates, and a bound on their scores."""
        start, bins = offsets(end - first), self._bins
        counts, bounds = np.empty(start[-1], np.int32), np.empty(start[-1])

        def run(first_node: int, end_node: int) -> None:
            node_of, position = expand((end - first)[first_node:end_node])
            node_of += first_node
            flat, points = slice(start[first_node], start[end_node]), self._memory().points
            pairs = first[node_of] + position, keep_perfect, points, node_of
            splits.bound_coarsely(self.regulators, bins, nodes, *pairs, counts[flat], bounds[flat], 0, len(node_of))

        self._workers.map(run, self.bound_seconds(nodes) * (end - first))
        return counts, bounds

    def bound_finely(self, nodes: Nodes, node_of: Ints, regulators: Ints) -> Floats:
        bounds = np.empty(len(node_of))

        def run(first: int, end: int) -> None:
            splits.bound_finely(self.regulators, nodes, node_of, regulators, self._memory().points, bounds, first, end)

        self._workers.map(run, 5e-7 + 2e-8 * nodes.sizes[node_of])
        return bounds

    def list_values(
        self, nodes: Nodes, node_of: Ints, regulators: Ints, counts: Ints, keep_perfect: bool
    ) -> SplitValues:
        """`counts` is what `bound_coarsely` gave for these pairs."""
        start = offsets(counts)
        listed, signs, repeats = np.empty(start[-1]), np.empty(start[-1]), np.zeros(start[-1], np.int32)

        def run(first: int, end: int) -> None:
            pairs, memory = (nodes, node_of, regulators, keep_perfect), self._memory()
            splits.list_values(
                self.regulators, *pairs, memory.points, memory.seen, start, listed, signs, repeats, first, end
            )

        self._workers.map(run, 1e-7 + 4e-9 * nodes.sizes[node_of])
        used = repeats > 0
        return SplitValues(offsets(used)[start], listed[used], signs[used], repeats[used])

    def score_values(self, nodes: Nodes, node_of: Ints, regulators: Ints, listed: SplitValues) -> tuple[Floats, Floats]:
        """Each value's score, and the beta that reaches it."""
        scores, betas = np.empty((2, len(listed.value)))

        def run(first: int, end: int) -> None:
            pairs = nodes, node_of, regulators, self._memory().points
            splits.score_values(self.regulators, *pairs, *listed[:3], scores, betas, first, end)

        self._workers.map(run, np.diff(listed.start) * (3e-7 + 1.2e-8 * nodes.sizes[node_of]))
        return scores, betas
