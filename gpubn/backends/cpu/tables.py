"""G² from a contingency table filled row by row: slow per test, but fit for any arity and any set."""

import numpy as np

from gpubn.arrays import MISSING, Ints
from gpubn.backends.cpu.jit import inline, routine
from gpubn.backends.cpu.layout import Layout, Scratch


@inline
def count_strata(layout: Layout, given: Ints, size: int) -> int:
    """The product of the set's numbers of levels, or just past the largest useful df if that is less."""
    strata = 1
    for i in range(size):
        strata = min(strata * layout.levels[given[i]], layout.dfs[-1])
    return strata


@routine
def label_cells(layout: Layout, scratch: Scratch, x: int, size: int, n_cells: int) -> None:
    """Give each row its cell, stratum * levels of x + x, or `n_cells` if a value is missing."""
    cell = scratch.cell_of_row
    for row in range(len(cell)):
        cell[row] = 0
    for i in range(size + 1):
        variable = scratch.given[i] if i < size else x
        codes, levels = layout.codes[variable], np.uint32(layout.levels[variable])
        for row in range(len(cell)):
            cell[row] = np.uint32(cell[row] * levels) + codes[row]
    for i in range(size + 1):
        variable = scratch.given[i] if i < size else x
        if layout.incomplete[variable]:
            codes = layout.codes[variable]
            for row in range(len(cell)):
                cell[row] = n_cells if codes[row] == MISSING else cell[row]


@inline
def fill_table(layout: Layout, scratch: Scratch, y: int, n_cells: int) -> None:
    """Count [cell, level of y], once the cells are labelled."""
    counts, y_levels, codes = scratch.counts, layout.levels[y], layout.codes[y]
    spare = n_cells * y_levels  # rows with a missing value are counted from here on, and never read
    for i in range(spare):
        counts[i] = 0
    for row in range(len(codes)):
        counts[np.uint32(spare if codes[row] == MISSING else scratch.cell_of_row[row] * y_levels + codes[row])] += 1


@routine
def table_statistic(layout: Layout, scratch: Scratch, x: int, y: int, n_cells: int) -> int:
    """The statistic of x and y, once the cells are labelled."""
    counts, margins, xlogx = scratch.counts, scratch.margins, layout.xlogx
    x_levels, y_levels = layout.levels[x], layout.levels[y]
    fill_table(layout, scratch, y, n_cells)
    statistic = 0
    for first_cell in range(0, n_cells, x_levels):
        for b in range(y_levels):
            margins[b] = 0
        stratum_size = 0
        for cell in range(first_cell, first_cell + x_levels):
            cell_size = 0
            for b in range(y_levels):
                count = counts[np.uint32(cell * y_levels + b)]
                statistic += xlogx[count]
                margins[b] += count
                cell_size += count
            statistic -= xlogx[np.uint32(cell_size)]
            stratum_size += cell_size
        statistic += xlogx[np.uint32(stratum_size)]
        for b in range(y_levels):
            statistic -= xlogx[np.uint32(margins[b])]
    return statistic
