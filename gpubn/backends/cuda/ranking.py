"""Sums of ranks on one GPU: launches ranking.cu."""

import cupy
import numpy as np

from gpubn.arrays import Bits, Floats, Ints
from gpubn.backends.cuda.launch import DeviceArray, batch_bytes, kernel, launch, upload
from gpubn.backends.ranking import Comparisons, RankSums

RANK_THREADS = 512
MOST_BLOCKS = 264  # two for each processor of an H100; their grouped values should stay in its cache


class CudaRankSums(RankSums):
    seconds_per_value = 1e-10

    def __init__(self, values: Floats, comparisons: Comparisons, memory_share: float = 1.0) -> None:
        """Uses the current device."""
        super().__init__(values, comparisons)
        first, second, divided, terms = comparisons
        self._values, self._shape = upload(values, np.float64), (len(values), np.int32(values.shape[1]))
        self._comparisons = (
            upload(first, np.int64),
            upload(second, np.int64),
            np.int32(divided),
            upload(terms, np.int64),
        )
        self.batch_bytes = batch_bytes(memory_share)

    def _sums(self, matrices: DeviceArray, maps: Floats, items: range) -> Ints:
        n_genes = self.values.shape[1]
        n_blocks = min(len(items), MOST_BLOCKS, self.batch_bytes // (8 * n_genes) + 1)
        sums = cupy.zeros((matrices.size // self.values.size, 3, n_genes), np.int64)
        work = upload(maps, np.float64), len(maps), items.start, items.stop, cupy.empty(n_blocks * n_genes, np.float64)
        arguments = matrices, *self._shape, *self._comparisons, *work, sums
        launch(kernel("ranking.cu", "add_ranks"), n_blocks * RANK_THREADS, *arguments, block=RANK_THREADS)
        return cupy.asnumpy(sums)

    def observed(self, comparisons: range) -> Ints:
        return self._sums(self._values, self.observed_maps, comparisons)

    def shuffled(self, keys: Bits) -> Ints:
        matrices = cupy.empty(len(keys) * self.values.size, np.float64)
        arguments = self._values, *self._shape, upload(keys, np.uint64), keys.size, matrices
        launch(kernel("ranking.cu", "shuffle"), keys.size, *arguments, block=32)
        return self._sums(matrices, self.shuffled_maps, range(len(keys) * len(self.shuffled_maps)))
