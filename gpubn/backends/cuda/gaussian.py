"""Tests of a partial correlation on one GPU: launches gaussian.cu."""

import cupy
import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cuda.batch import Batch
from gpubn.backends.cuda.launch import THREADS, DeviceArray, batch_bytes, kernel, launch, upload
from gpubn.backends.cuda.searching import CudaSearches, groups_by_size
from gpubn.backends.cuda.slots import SetTables, Slots
from gpubn.backends.gaussian import GaussianTest
from gpubn.backends.interface import Search

MOST_THREADS = 2**18  # with room of their own for single tests; more than a card runs at once
REGISTER_SIZES = (2, 4, 8, 16, 32, 64)  # sets up to these sizes keep a candidate's column in registers


def defines(size: int) -> tuple[str, ...]:
    return (f"MOST_MEMBERS={next((most for most in REGISTER_SIZES if size <= most), 4 ** -(-size.bit_length() // 2))}",)


def _triangle(n: int) -> int:
    return n * (n + 1) // 2


class CudaGaussian(GaussianTest, CudaSearches):
    def __init__(self, values: Floats, alpha: float, fisher: bool, memory_share: float = 1.0) -> None:
        """Uses the current device."""
        super().__init__(values, alpha, fisher)
        filled = upload(self.filled, np.float64)
        products = cupy.matmul(filled, filled.T)
        gaps = upload(self.incomplete, np.uint8), upload(self.absent, np.uint64), np.int32(self.absent.shape[1])
        self._table = products, self.n_variables, filled, self.n_rows, *gaps, np.int32(self.lost_df)
        self.set_tables = SetTables.of(np.ones(self.n_variables, np.int32), 1)
        self.batch_bytes = batch_bytes(memory_share)

    def _set_alpha(self, alpha: float) -> None:
        super()._set_alpha(alpha)
        self._critical = upload(self.critical, np.float64)

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        item, n_chosen, groups = groups_by_size(search, n_candidates, n_candidates)
        sizes = n_chosen + search.n_fixed[item] + 2.0
        per_test = 3e-12 * sizes * (3 + sizes / 20 + sizes**2 * self.mean_absent)
        return (
            np.bincount(item, groups.n_sets * (groups.n_candidates * per_test + 3e-12 * sizes**3), len(n_candidates))
            + 1e-7
        )

    def _judge_incomplete(self, batch: Batch, *judging: object) -> None:
        """Threads take tests in turn, each with room for one matrix."""
        room = _triangle(batch.size + 2) + 2 * (batch.size + 2)
        n_threads = max(min(batch.groups.n_tests, MOST_THREADS, self.batch_bytes // (8 * room)) // THREADS, 1) * THREADS
        launch(
            kernel("gaussian.cu", "judge_incomplete", *defines(batch.size)),
            n_threads,
            *batch.arguments,
            *self._table,
            cupy.empty(n_threads * room, np.float64),
            *judging,
        )

    def _test(self, slots: Slots, search: Search, pools: DeviceArray, span: range) -> None:
        judging = (self._critical, np.int32(self.fisher), np.int32(self.undecided_passes), *slots.judging)
        for batch in self._batches_by_size(slots, search, pools, lambda size: 8 * _triangle(size + 1)):
            n_sets, variant = batch.groups.n_sets, defines(batch.size)
            factors = cupy.empty(n_sets * _triangle(batch.size + 1), np.float64)
            launch(kernel("gaussian.cu", "factor_sets", *variant), n_sets, *batch.arguments, *self._table, factors)
            judge = kernel("gaussian.cu", "judge_complete", *variant)
            launch(judge, batch.groups.n_tests, *batch.arguments, *self._table, factors, *judging)
            if self.mean_absent:
                self._judge_incomplete(batch, *judging)
