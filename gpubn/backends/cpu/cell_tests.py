"""X², the adjusted tests and BDeu on all cores, from G²'s planes and tables. kernels/cell_tests.cu is the twin."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import MISSING, Codes, Ints, pack_bits
from gpubn.backends.cell_tests import ROWS_PER_CELL, CellTest, Form
from gpubn.backends.cpu import dirichlet
from gpubn.backends.cpu.arithmetic import first_at_least
from gpubn.backends.cpu.g2 import CpuG2
from gpubn.backends.cpu.jit import inline, kernel, routine
from gpubn.backends.cpu.lanes import WIDTH, popcount, splat, store, total
from gpubn.backends.cpu.layout import Layout, Scratch
from gpubn.backends.cpu.planes import VARYING, build_masks, count_block, fits_planes, pack_blocks
from gpubn.backends.cpu.rough import rough_log_p
from gpubn.backends.cpu.searching import Items, Kernel, search_with
from gpubn.backends.cpu.slots import NEVER, Listed, Pairs, Ranking
from gpubn.backends.cpu.tables import count_strata, fill_table, label_cells
from gpubn.backends.interface import Search


class Data(NamedTuple):
    layout: Layout
    absent: Ints  # [variable, word]
    pearson: bool
    adjusted: bool
    prior: dirichlet.Dirichlet  # this thread's, as are the next
    cells: Ints  # [x level * y levels + y level, lane] of one stratum
    sums: Ints  # and [statistic, df, size, x levels seen, y levels seen, then each margin][lane]


STATISTIC, DF, SIZE, X_SEEN, Y_SEEN, MARGINS = range(6)


@inline
def _add_stratum(data: Data, x_levels: int, y_levels: int, lanes: int) -> None:
    """Add the stratum in `cells` to each lane's statistic and adjusted df."""
    cells, sums, xlogx, half_scale = data.cells, data.sums, data.layout.xlogx, 0.5 * data.layout.scale
    for row in range(SIZE, MARGINS + x_levels + y_levels):
        for lane in range(lanes):
            sums[row, lane] = 0
    for a in range(x_levels):
        for b in range(y_levels):
            for lane in range(lanes):
                count = cells[np.uint64(a * y_levels + b), lane]
                sums[MARGINS + a, lane] += count
                sums[MARGINS + x_levels + b, lane] += count
                sums[SIZE, lane] += count
    if data.prior.weight:
        first_y, statistics = MARGINS + x_levels, sums[STATISTIC]
        dirichlet.add_terms(data.prior, dirichlet.BY_STRATUM, sums[SIZE : SIZE + 1], statistics)
        dirichlet.add_terms(data.prior, dirichlet.BY_X, sums[MARGINS:first_y], statistics)
        dirichlet.add_terms(data.prior, dirichlet.BY_Y, sums[first_y : first_y + y_levels], statistics)
        dirichlet.add_terms(data.prior, dirichlet.BY_BOTH, cells[: x_levels * y_levels], statistics)
        return
    for margin in range(x_levels + y_levels):
        for lane in range(lanes):
            sums[X_SEEN if margin < x_levels else Y_SEEN, lane] += sums[MARGINS + margin, lane] > 0
            sums[STATISTIC, lane] -= 0 if data.pearson else xlogx[np.uint64(sums[MARGINS + margin, lane])]
    for lane in range(lanes):
        sums[DF, lane] += max(sums[X_SEEN, lane] - 1, 0) * max(sums[Y_SEEN, lane] - 1, 0)
        sums[STATISTIC, lane] += 0 if data.pearson else xlogx[np.uint64(sums[SIZE, lane])]
    for a in range(x_levels):
        for b in range(y_levels):
            for lane in range(lanes):
                count, size = cells[np.uint64(a * y_levels + b), lane], sums[SIZE, lane]
                if data.pearson:
                    product = sums[MARGINS + a, lane] * sums[MARGINS + x_levels + b, lane]
                    gap = float(count * size - product)
                    sums[STATISTIC, lane] += int(gap * gap / max(float(product) * size, 1.0) * half_scale + 0.5)
                else:
                    sums[STATISTIC, lane] += xlogx[np.uint64(count)]


@inline
def _clear(data: Data) -> None:
    for lane in range(WIDTH):
        data.sums[STATISTIC, lane] = data.sums[DF, lane] = 0


@inline
def _plain_df(data: Data, given: Ints, size: int, x: int, y: int, strata: int) -> int:
    """The df before any adjustment, or 0 if this test cannot find a dependence."""
    layout = data.layout
    df, n_rows = strata * (layout.levels[x] - 1) * (layout.levels[y] - 1), layout.codes.shape[1]
    for word in range(data.absent.shape[1] if data.adjusted else 0):
        dropped = data.absent[x, word] | data.absent[y, word]
        for i in range(size):
            dropped |= data.absent[given[i], word]
        n_rows -= total(popcount(splat(dropped))) // WIDTH
    too_few = data.adjusted and n_rows < ROWS_PER_CELL * strata * layout.levels[x] * layout.levels[y]
    return 0 if too_few or df >= layout.dfs[-1] else df


@routine
def _by_table(data: Data, scratch: Scratch, x: int, y: int, n_cells: int) -> None:
    """Into lane 0, once the rows' cells are labelled."""
    x_levels, y_levels = data.layout.levels[x], data.layout.levels[y]
    fill_table(data.layout, scratch, y, n_cells)
    _clear(data)
    for first in range(0, n_cells * y_levels, x_levels * y_levels):
        for cell in range(x_levels * y_levels):
            data.cells[cell, 0] = scratch.counts[first + cell]
        _add_stratum(data, x_levels, y_levels, 1)


@inline
def _by_planes(data: Data, scratch: Scratch, block: int, n_strata: int) -> None:
    layout, levels, first_cell = data.layout, scratch.block_levels[block], 0
    _clear(data)
    for stratum in range(n_strata):
        for cell in range(first_cell, scratch.stratum_end[stratum]):
            rest, at = splat(scratch.cell_size[cell]), scratch.block_start[block]
            if scratch.block_incomplete[block]:
                rest, at = count_block(layout, scratch, cell, at), at + layout.n_words * WIDTH
            for level in range(levels):
                count = (
                    count_block(layout, scratch, cell, at + level * layout.n_words * WIDTH)
                    if level < levels - 1
                    else rest
                )
                store(data.cells, ((cell - first_cell) * levels + level) * WIDTH, count)
                rest -= count
        _add_stratum(data, scratch.stratum_end[stratum] - first_cell, levels, WIDTH)
        first_cell = scratch.stratum_end[stratum]


@inline
def _judge(
    data: Data, scratch: Scratch, x: int, size: int, n_slots: int, moved: bool, ranked: bool, exact: bool
) -> None:
    layout = data.layout
    strata = count_strata(layout, scratch.given, size)
    n_cells = strata * layout.levels[x]
    by_planes = fits_planes(layout, scratch, x, size, n_cells) and not layout.has_unpacked
    if moved:
        pack_blocks(layout, scratch, scratch.who, n_slots)
    fewest = 1 if data.prior.weight else VARYING
    n_strata, labelled = build_masks(layout, scratch, x, size, fewest) if by_planes else 0, False
    for block in range(n_slots // WIDTH):
        counted = False
        for slot in range(block * WIDTH, (block + 1) * WIDTH):
            y, lane = scratch.who[slot], slot % WIDTH if by_planes else 0
            df = _plain_df(data, scratch.given, size, x, y, strata) if y >= 0 else 0
            if df and by_planes and not counted:
                for other in range(WIDTH if data.prior.weight else 0):
                    y_levels = layout.levels[max(scratch.who[block * WIDTH + other], 0)]
                    dirichlet.set_lane(data.prior, other, strata, layout.levels[x], y_levels)
                _by_planes(data, scratch, block, n_strata)
                counted = True
            elif df and not by_planes:
                if not labelled:
                    label_cells(layout, scratch, x, size, n_cells)
                    labelled = True
                if data.prior.weight:
                    dirichlet.set_lane(data.prior, lane, strata, layout.levels[x], layout.levels[y])
                _by_table(data, scratch, x, y, n_cells)
            df = data.sums[DF, lane] if df and data.adjusted else df
            scratch.statistic[slot], scratch.df[slot] = data.sums[STATISTIC, lane] if df else 0, df
            at = max(df - 1, 0) if data.adjusted else first_at_least(layout.dfs, 0, len(layout.dfs), df)
            scratch.critical[slot] = layout.critical[at] if y >= 0 else NEVER
            if ranked and df:
                rough = rough_log_p(scratch.statistic[slot] / layout.scale, 0.5 * df)
                scratch.weakest[slot] = max(scratch.weakest[slot], rough)


_search = search_with(_judge)


@kernel
def _search_items(
    data: Data, scratch: Scratch, items: Items, pairs: Pairs, listed: Listed, ranking: Ranking, first: int, end: int
) -> int:
    return _search(data, scratch, items, pairs, listed, ranking, first, end)


class CpuCellTest(CellTest, CpuG2):
    def __init__(self, codes: Codes, levels: Ints, alpha: float, form: Form, n_threads: int) -> None:
        self.form = form
        super().__init__(codes, levels, alpha, n_threads)
        counted = codes if form.adjusted and self.incomplete.any() else codes[:, :0]
        self._absent = pack_bits(counted == MISSING).view(np.int64)

    def _arguments(self) -> tuple[Data, Scratch]:
        (pearson, adjusted, weight), most = self.form, int(self.levels.max(initial=2))
        room = np.zeros((most * most, WIDTH), np.int64), np.zeros((MARGINS + 2 * most, WIDTH), np.int64)
        prior = dirichlet.new_prior(weight, float(self.scale))
        return Data(self._layout, self._absent, pearson, adjusted, prior, *room), self._scratch()[0]

    def _kernel_for(self, search: Search, n_candidates: Ints) -> Kernel:
        return lambda *work: _search_items(*self._arguments(), *work)
