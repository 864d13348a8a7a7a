"""X², the adjusted tests and BDeu on one GPU: launches cell_tests.cu."""

import cupy
import numpy as np

from gpubn.arrays import Codes, Floats, Ints
from gpubn.backends.cell_tests import CellTest, Form
from gpubn.backends.cuda import tables
from gpubn.backends.cuda.batch import Batch
from gpubn.backends.cuda.g2 import CudaG2
from gpubn.backends.cuda.launch import DeviceArray, kernel, launch
from gpubn.backends.cuda.searching import groups_by_size
from gpubn.backends.cuda.slots import Slots
from gpubn.backends.interface import Search


class CudaCellTest(CellTest, CudaG2):
    def __init__(self, codes: Codes, levels: Ints, alpha: float, form: Form, memory_share: float = 1.0) -> None:
        self.form = form
        super().__init__(codes, levels, alpha, memory_share)

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        item, n_chosen, groups = groups_by_size(search, n_candidates, n_candidates)
        sizes = n_chosen + search.n_fixed[item]
        seconds = (
            tables.seconds_per_test(self._layout, sizes, self.typical_cells(sizes))
            * groups.n_sets
            * groups.n_candidates
        )
        return np.bincount(item, seconds, len(n_candidates)) + 1e-7

    def _count_cells(self, batch: Batch) -> tuple[DeviceArray, DeviceArray]:
        statistics, dfs = cupy.empty(batch.groups.n_tests, np.int64), cupy.empty(batch.groups.n_tests, np.int32)
        n_threads, block, arguments = tables.launch_shape(self._layout, batch, self.batch_bytes)
        form = np.int32(self.form.pearson), np.int32(self.form.adjusted), self.form.prior_weight, float(self.scale)
        launch(kernel("cell_tests.cu", "count_cells"), n_threads, *arguments, *form, statistics, dfs, block=block)
        return statistics, dfs

    def _test(self, slots: Slots, search: Search, pools: DeviceArray, span: range) -> None:
        for batch in self._batches_by_size(slots, search, pools, lambda _: 0):
            statistics, dfs = self._count_cells(batch)
            slots.judge(self._layout, batch, statistics, range(0), dfs)
