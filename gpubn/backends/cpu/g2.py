"""The G² test on all cores."""

import functools

import numpy as np

from gpubn.arrays import Codes, Floats, Ints
from gpubn.backends.candidates import words_for
from gpubn.backends.cpu.lanes import WIDTH
from gpubn.backends.cpu.layout import MAX_MASKS, TILE, Layout, Scratch, aligned, new_scratch, pack_planes, pack_tiles
from gpubn.backends.cpu.search import CHEAPEST, RUNS, SWEEP, search_items
from gpubn.backends.cpu.searching import CYCLE, CpuSearches, Kernel
from gpubn.backends.cpu.slots import padded
from gpubn.backends.g2 import ONES_PLANE, G2Test
from gpubn.backends.interface import Search


class CpuG2(G2Test, CpuSearches):
    def __init__(self, codes: Codes, levels: Ints, alpha: float, n_threads: int, method: int = CHEAPEST) -> None:
        """`method` pins the way of counting, so that tests and benchmarks can reach each one."""
        super().__init__(codes, levels, alpha)
        self._method = method
        self.start_threads(n_threads)

        n_words = words_for(self.n_rows)
        stride = -(-n_words // WIDTH) * WIDTH
        flat = aligned(int(self.first_plane[-1]) * stride)
        self._planes = flat.reshape(-1, stride)
        self._planes[ONES_PLANE] = np.packbits(np.arange(64 * stride) < self.n_rows, bitorder="little").view(np.int64)
        self._workers.map(
            lambda first, end: pack_planes(codes, levels, self.first_plane, self._planes, slice(first, end)),
            np.full(self.n_variables, 20 * self.n_rows * CYCLE),
        )
        slots = np.arange(padded(self.n_variables))
        by_runs = method in (CHEAPEST, RUNS) and not (self.has_unpacked or self.incomplete.any())
        self._layout = Layout(
            codes=codes,
            levels=self.levels.astype(np.int64),
            everyone=np.where(slots < self.n_variables, slots, -1),
            incomplete=self.incomplete,
            first_plane=self.first_plane,
            has_unpacked=self.has_unpacked,
            run_cells=MAX_MASKS // int(levels.max(initial=2)) if by_runs else 0,
            n_words=n_words,
            stride=stride,
            planes=flat,
            xlogx=self.xlogx,
            dfs=self.dfs,
            critical=self.critical,
            scale=float(self.scale),
        )

    @functools.cached_property
    def _tiles(self) -> Ints:
        n_tiles = -(-len(self._planes) // TILE)
        tiles = aligned(n_tiles * self.n_rows * WIDTH)
        pack = functools.partial(pack_tiles, self._planes, self.n_rows, tiles)
        self._workers.map(pack, np.full(n_tiles, 2 * TILE * self.n_rows * CYCLE))
        return tiles

    def _scratch(self) -> tuple[Scratch, Scratch]:
        """This thread's memory for candidates, and for pools."""
        if not hasattr(self._per_thread, "scratch"):
            self._per_thread.scratch = new_scratch(self._layout, self.largest_table), new_scratch(self._layout, 0)
        return self._per_thread.scratch

    def _most_cells(self, search: Search) -> Floats:
        n_chosen = search.most_chosen
        return self.expected_strata(search, np.arange(len(n_chosen)), n_chosen) * self.levels[search.target]

    def _cycles_per_set(self, cells: Floats, n_candidates: Ints) -> Floats:
        """A coarser form of the costs by which the kernel picks its method."""
        levels, n_words = self.typical_levels, self._layout.n_words
        seen = np.minimum(cells, self.n_rows / 2)
        per_cell = np.minimum(np.ceil(n_candidates / WIDTH) * (0.6 * n_words + 8), n_candidates * (0.1 * n_words + 8))
        by_planes = np.where(cells <= MAX_MASKS, cells * (n_words / 3 + 8) + seen * levels * per_cell, np.inf)
        by_sweep = len(self._planes) / TILE * (7 * self.n_rows + 200 * seen) + 6 * self.n_rows
        by_tables = self.n_rows + n_candidates * (2 * self.n_rows + 3 * cells * levels)
        return np.minimum(np.minimum(by_planes, by_sweep), by_tables) + 100

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        counting = (search.end - search.first) * self._cycles_per_set(self._most_cells(search), n_candidates)
        return (counting + n_candidates * (20 + self._layout.n_words) + 500) * CYCLE

    def _kernel_for(self, search: Search, n_candidates: Ints) -> Kernel:
        # The tiles double the memory, and serve only sets of some depth with many candidates.
        may_sweep = (self._most_cells(search) > 12) & (n_candidates > 32)
        tiles = self._tiles if may_sweep.any() or self._method == SWEEP else aligned(0)
        return lambda *work: search_items(self._layout, tiles, *self._scratch(), self._method, *work)
