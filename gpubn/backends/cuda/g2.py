"""The G² test on one GPU."""

import numpy as np

from gpubn.arrays import Codes, Floats, Ints
from gpubn.backends.cuda import subset_search, sweep, tables
from gpubn.backends.cuda.batch import Batch
from gpubn.backends.cuda.launch import DeviceArray, batch_bytes
from gpubn.backends.cuda.layout import Layout
from gpubn.backends.cuda.plan import Method, plan
from gpubn.backends.cuda.searching import CudaSearches
from gpubn.backends.cuda.slots import SetTables, Slots
from gpubn.backends.g2 import G2Test
from gpubn.backends.interface import Search


class CudaG2(G2Test, CudaSearches):
    def __init__(
        self,
        codes: Codes,
        levels: Ints,
        alpha: float,
        memory_share: float = 1.0,
        method: Method | None = None,
        tensor_cores: bool = True,
    ) -> None:
        """Uses the current device. `method` and `tensor_cores` let tests and benchmarks reach every kernel."""
        super().__init__(codes, levels, alpha)
        self._method, self._tensor_cores = method, tensor_cores
        self._layout, self.set_tables = Layout(self, codes), SetTables.of(levels, self.largest_df)
        self.batch_bytes = batch_bytes(memory_share)

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        planned = plan(self._layout, search, n_candidates, range(self.n_variables))
        return np.bincount(planned.item, planned.seconds, len(n_candidates)) + 1e-7

    def _test(self, slots: Slots, search: Search, pools: DeviceArray, span: range) -> None:
        planned = plan(self._layout, search, np.diff(slots.first_slot), span, self._method)
        kinds = planned.size * len(Method) + planned.method
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            size, method = kind // len(Method), Method(kind % len(Method))
            counted = span if method == Method.SPAN_PLANES else range(0)
            per_set = sweep.bytes_per_set(self._layout, span, size) if method == Method.SWEEP else 8 * len(counted)
            for batch in self._batches(slots, planned.groups.take(kinds == kind), size, pools, per_set):
                slots.judge(self._layout, batch, self._count(batch, method, span), counted)

    def _count(self, batch: Batch, method: Method, span: range) -> DeviceArray:
        layout = self._layout
        if method == Method.TABLES:
            return tables.count(layout, batch, self.batch_bytes)
        if method == Method.SPAN_PLANES:
            return subset_search.count_span(layout, batch, span, self._tensor_cores)
        if method == Method.SWEEP:
            statistics = sweep.count(layout, batch, span)
        else:
            statistics = subset_search.count(layout, batch, self._tensor_cores)
        return tables.count(layout, batch, self.batch_bytes, redo=statistics) if self.has_unpacked else statistics
