"""The G² test on all cores."""

import functools
import threading

import numpy as np

from gpubn.arrays import Array, Bits, Codes, Floats, Ints, Lists, offsets
from gpubn.backends.candidates import Candidates, words_for
from gpubn.backends.cpu.lanes import WIDTH
from gpubn.backends.cpu.layout import MAX_MASKS, TILE, Layout, Scratch, aligned, new_scratch, pack_planes, pack_tiles
from gpubn.backends.cpu.search import CHEAPEST, RUNS, SWEEP, Items, search_items, test_singly
from gpubn.backends.cpu.slots import Pairs, Ranking
from gpubn.backends.cpu.workers import Workers
from gpubn.backends.g2 import ONES_PLANE, G2Test
from gpubn.backends.interface import Search, Shortlists, Tests
from gpubn.backends.subsets import binomials, subset_sizes

_CYCLE = 3e-10  # seconds
_NO_RANKING = Ranking(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))


class CpuG2(G2Test):
    def __init__(self, codes: Codes, levels: Ints, alpha: float, n_threads: int, method: int = CHEAPEST) -> None:
        """`method` pins the way of counting, so that tests and benchmarks can reach each one."""
        super().__init__(codes, levels, alpha)
        self._method = method
        self._workers = Workers(n_threads)
        self._per_thread = threading.local()

        n_words = words_for(self.n_rows)
        stride = -(-n_words // WIDTH) * WIDTH
        flat = aligned(int(self.first_plane[-1]) * stride)
        self._planes = flat.reshape(-1, stride)
        self._planes[ONES_PLANE] = np.packbits(np.arange(64 * stride) < self.n_rows, bitorder="little").view(np.int64)
        self._workers.map(
            lambda first, end: pack_planes(codes, levels, self.first_plane, self._planes, slice(first, end)),
            np.full(self.n_variables, 20 * self.n_rows * _CYCLE),
        )
        slots = np.arange((self.n_variables // WIDTH + 1) * WIDTH)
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
        self._workers.map(pack, np.full(n_tiles, 2 * TILE * self.n_rows * _CYCLE))
        return tiles

    def _scratch(self) -> tuple[Scratch, Scratch]:
        """This thread's memory for candidates, and for pools."""
        if not hasattr(self._per_thread, "scratch"):
            self._per_thread.scratch = new_scratch(self._layout, self.largest_table), new_scratch(self._layout, 0)
        return self._per_thread.scratch

    def _most_cells(self, search: Search) -> Floats:
        n_chosen = subset_sizes(self.n_variables, search.n_free, search.end - 1)[0]
        return self.expected_strata(search, np.arange(len(n_chosen)), n_chosen) * self.levels[search.target]

    def _cycles_per_set(self, cells: Floats, n_candidates: Ints | int) -> Floats:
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
        return (counting + n_candidates * (20 + self._layout.n_words) + 500) * _CYCLE

    def test_seconds(self, set_sizes: Ints) -> Floats:
        return self._cycles_per_set(self.typical_cells(set_sizes), 1) * _CYCLE

    def eliminate(self, search: Search, candidates: Candidates, mutual: bool) -> Bits:
        return self._search(search, candidates, mutual, None, in_order=False)[0]

    def shortlist(self, search: Search, candidates: Candidates, keep_all: Array) -> tuple[Bits, Shortlists]:
        return self._search(search, candidates, False, keep_all.astype(np.int64), in_order=False)

    def order(self, search: Search, candidates: Candidates) -> tuple[Bits, Lists]:
        bits, listed = self._search(search, candidates, False, np.ones_like(search.target), in_order=True)
        return bits, listed.lists

    def _search(
        self, search: Search, candidates: Candidates, mutual: bool, keep_all: Ints | None, in_order: bool
    ) -> tuple[Bits, Shortlists]:
        bits, n_candidates = candidates.bits.copy(), candidates.counts()[search.target]
        items = Items(
            *search.pools, search.target, search.n_fixed, *subset_sizes(self.n_variables, search.n_free, search.first),
            search.end - search.first, binomials(self.n_variables), self._method,
        )  # fmt: skip
        pairs = Pairs(candidates.row_starts(), candidates.word, bits.view(np.int64), mutual)
        # The tiles double the memory, and serve only sets of some depth with many candidates.
        may_sweep = (self._most_cells(search) > 12) & (n_candidates > 32)
        tiles = self._tiles if may_sweep.any() or self._method == SWEEP else aligned(0)
        n_listed = np.zeros_like(search.target)

        def run(first: int, end: int) -> tuple[int, tuple[Ints, Ints, Floats]]:
            ranking = _NO_RANKING
            if keep_all is not None:
                room = n_candidates[first:end].sum()
                ranking = Ranking(keep_all, n_listed, np.empty(room, np.int32), np.empty(room, np.float32))
            n_tests = search_items(self._layout, tiles, *self._scratch(), items, pairs, ranking, first, end)
            sizes = n_listed[first:end]
            members, scores = ranking.members[: sizes.sum()], ranking.rough_log_p[: sizes.sum()]
            if in_order:
                return n_tests, (sizes, _strongest_first(sizes, members, scores), _NO_RANKING.rough_log_p)
            return n_tests, (sizes, members.copy(), scores.copy())

        results = self._workers.map(run, self.search_seconds(search, n_candidates))
        self.tests_run += sum(n_tests for n_tests, _ in results)
        return bits, Shortlists.join([listed for _, listed in results])

    def statistics(self, tests: Tests) -> Ints:
        out = np.empty(len(tests.x), np.int64)
        x, y = tests.x.astype(np.int64), tests.y.astype(np.int64)
        self._workers.map(
            lambda first, end: test_singly(self._layout, self._scratch()[0], x, y, *tests.given, out, first, end),
            self.test_seconds(tests.given.sizes),
        )
        return out


def _strongest_first(sizes: Ints, members: Ints, rough_log_p: Floats) -> Ints:
    """Sort each list. The scores are negative, so inverting their bits gives integers in the same order."""
    keys = (~rough_log_p.view(np.uint32)).astype(np.uint64) << np.uint64(32) | members.view(np.uint32)
    for part in np.split(keys, offsets(sizes)[1:-1]):
        part.sort()
    return keys.astype(np.int32)
