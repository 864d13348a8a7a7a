"""The module learners' parallel computations on one GPU. Sequential ones stay on the CPU, which is quicker at them."""

import functools

import cupy
import numpy as np

from gpubn.arrays import Bits, Floats, Ints, offsets
from gpubn.backends.cpu.gene_sweep import GeneSweep
from gpubn.backends.cpu.modules import CpuModules, GeneBatch
from gpubn.backends.cuda.launch import DeviceArray, batch_bytes, kernel, launch, upload
from gpubn.backends.module_types import Coclustering, Leaves, Nodes, Prior, SplitValues

_BYTES_PER_CHAIN_OBSERVATION = 144
_SPARE_CLUSTERS = 1024


class CudaModules(CpuModules):
    picks_per_batch = 256
    speed = 50.0

    def __init__(
        self, values: Floats, regulators: Floats, prior: Prior, n_threads: int, memory_share: float = 1.0
    ) -> None:
        """Uses the current device."""
        super().__init__(values, regulators, prior, n_threads)
        *numbers, terms = self._scorer
        self._device_scorer = upload(np.concatenate([[*numbers, len(terms)], terms]), np.float64)
        self._memory_share = memory_share
        self._orders: dict[int, tuple[DeviceArray, int]] = {}  # by sweep, with the number of clusters uploaded
        self._observations: tuple[Ints, DeviceArray] | None = None

    def sweep_observations(self, sums: Floats, group_of: Ints, keys: Bits, n_sweeps: int) -> Ints:
        m, swept = group_of.shape[1], np.empty(group_of.shape, np.int32)
        step = max(batch_bytes(self._memory_share) // (_BYTES_PER_CHAIN_OBSERVATION * (m + 1)), 1)
        for first in range(0, len(keys), step):
            part, n = slice(first, first + step), len(keys[first : first + step])
            names = upload(group_of[part], np.int32)
            chains = upload(sums[part], np.float64), upload(keys[part], np.uint64), np.int32(m), np.int32(n_sweeps)
            room = (
                cupy.empty(n * (m + 1) * size, kind)
                for size, kind in ((12, np.float64), (1, np.float64), (3, np.int32))
            )
            sweep = kernel("observation_sweep.cu", "sweep_observations")
            launch(sweep, 32 * n, self._device_scorer, *chains, *room, names, block=32)
            swept[part] = cupy.asnumpy(names)
        return swept

    def begin_gene_sweeps(self, states: list[Coclustering], keys: Bits) -> list[GeneSweep]:
        self._orders.clear()
        return super().begin_gene_sweeps(states, keys)

    def _order_of(self, batch: GeneBatch) -> DeviceArray:
        """The orders of observations are large and never change, so only those of new clusters are sent."""
        order, n = batch.sweep.order, batch.n_clusters
        on_device, n_sent = self._orders.get(batch.sweep.key, (None, 0))
        if on_device is None or n > len(on_device):
            on_device, n_sent = cupy.empty((n + _SPARE_CLUSTERS, order.shape[1]), np.int32), 0
        if n_sent < n:
            on_device[n_sent:n].set(order[n_sent:n])
        self._orders[batch.sweep.key] = on_device, n
        return on_device

    def weigh_genes(self, batches: list[GeneBatch], clusters: list[range]) -> None:
        pending = []
        for batch, span in zip(batches, clusters, strict=True):
            sweep, (m, n_genes) = batch.sweep, batch.cells.shape
            live, first_block = (
                span.start + np.flatnonzero(sweep.sizes[span.start : span.stop]),
                sweep.first_block[: span.stop + 1],
            )
            genes = upload(batch.cells, np.float64), np.int32(n_genes), np.int32(m)
            layout = upload(live, np.int64), np.int32(len(live)), self._order_of(batch), upload(first_block, np.int64)
            blocks = (
                upload(sweep.block_end[: first_block[-1]], np.int32),
                upload(sweep.blocks[: first_block[-1]], np.float64),
            )
            gains = cupy.empty((len(live), n_genes), np.float64)
            launch(
                kernel("gene_gains.cu", "gene_gains"), gains.size, self._device_scorer, *genes, *layout, *blocks, gains
            )
            pending.append((batch, live, gains))
        for batch, live, gains in pending:  # only now wait for the GPU
            batch.gains[live] = cupy.asnumpy(gains)

    @functools.cached_property
    def _device_orders(self) -> tuple[DeviceArray, DeviceArray]:
        ordered = np.take_along_axis(self.filled_regulators, self._regulator_orders, 1)
        return upload(self._regulator_orders.T, np.int32), upload(ordered.T, np.float64)

    def best_splits(self, leaves: Leaves, candidates: range, min_leaf: int) -> tuple[Floats, Ints]:
        gains, observations = cupy.empty(len(candidates), np.float64), cupy.empty(len(candidates), np.int32)
        modules, module_of = np.unique(leaves.module, return_inverse=True)
        nodes = upload(leaves.sums[modules], np.float64), upload(module_of, np.int64), upload(leaves.holds, np.uint8)
        regulators = *self._device_orders, len(self.regulators), np.int32(self.values.shape[1]), np.int32(min_leaf)
        mine = candidates.start, candidates.step, len(candidates), gains, observations
        launch(kernel("thresholds.cu", "best_splits"), len(candidates), self._device_scorer, *nodes, *regulators, *mine)
        return cupy.asnumpy(gains), cupy.asnumpy(observations)

    @functools.cached_property
    def _device_regulators(self) -> tuple[DeviceArray, DeviceArray]:
        return upload(self.regulators.T, np.float64), upload(self._bins.T, np.uint8)

    def _at(self, nodes: Nodes) -> tuple[DeviceArray, int, DeviceArray, DeviceArray]:
        """The arguments with which every kernel of splits.cu starts."""
        if self._observations is None or self._observations[0] is not nodes.observations:
            self._observations = nodes.observations, upload(nodes.observations, np.int32)
        ranges = upload(np.column_stack(nodes[1:]), np.int64)
        return self._device_regulators[0], len(self.regulators), self._observations[1], ranges

    def bound_coarsely(self, nodes: Nodes, first: Ints, end: Ints, keep_perfect: bool) -> tuple[Ints, Floats]:
        start = offsets(end - first)
        counts, bounds = cupy.empty(int(start[-1]), np.int32), cupy.empty(int(start[-1]), np.float64)
        pairs = (
            self._device_regulators[1],
            upload(start, np.int64),
            upload(first, np.int64),
            len(first),
            np.int32(keep_perfect),
        )
        launch(kernel("splits.cu", "bound_coarsely"), counts.size, *self._at(nodes), *pairs, counts, bounds)
        return cupy.asnumpy(counts), cupy.asnumpy(bounds)

    def bound_finely(self, nodes: Nodes, node_of: Ints, regulators: Ints) -> Floats:
        bounds = cupy.empty(len(node_of), np.float64)
        pairs = *self._at(nodes.take(node_of)), upload(regulators, np.int64), len(node_of)
        launch(kernel("splits.cu", "bound_finely"), bounds.size, *pairs, bounds, block=32)
        return cupy.asnumpy(bounds)

    def score_values(self, nodes: Nodes, node_of: Ints, regulators: Ints, listed: SplitValues) -> tuple[Floats, Floats]:
        scores, betas = cupy.empty(len(listed.value), np.float64), cupy.empty(len(listed.value), np.float64)
        pairs = (
            *self._at(nodes.take(node_of)),
            upload(regulators, np.int64),
            len(node_of),
            upload(listed.start, np.int64),
        )
        values = upload(listed.value, np.float64), upload(listed.sign, np.float64)
        launch(kernel("splits.cu", "score_values"), scores.size, *pairs, *values, scores, betas)
        return cupy.asnumpy(scores), cupy.asnumpy(betas)
