"""Squared partial correlations of one target with a block of candidates, a lane each.

The set's members and then the target are `scratch.given[: size + 1]`. kernels/gaussian.cu is the twin of this.
"""

import math
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.jit import inline, routine
from gpubn.backends.cpu.lanes import WIDTH, Lanes, Reals, choose, gather, less, load, lowest_bit, root, splat, store
from gpubn.backends.gaussian import COLLINEAR, LARGEST_SQUARE, UNDECIDED


class Data(NamedTuple):
    products: Floats  # [variable, variable]
    filled: Floats  # [variable, row]
    absent: Ints  # [variable, word]
    first_gap: Ints  # [variable], in `gaps`
    gaps: Ints  # each variable's absent rows, and a spare entry
    critical: Floats
    lost_df: int
    fisher: bool
    undecided_passes: bool


class Scratch(NamedTuple):
    """The slots, as in `layout.Scratch`, and room for the algebra."""

    who: Ints
    word_at: Ints
    statistic: Ints
    critical: Ints
    lowest: Ints
    df: Floats
    weakest: Floats
    given: Ints
    positions: Ints
    squares: Floats  # [slot]
    alone: Floats  # [slot]: the share of x that the candidate leaves unexplained
    wanted: Ints  # [slot]: the candidate, or x if it needs no test
    factored: Ints  # the members that `factor` holds, then -1
    factor: Floats  # [member, member]: of the set, and of x below it
    shared: Floats  # the same shape: their products on the rows that have them all, and below those the dropped sums
    dropped: Ints  # those other rows
    kept: Floats  # [row]: 1, or 0 for those
    lanes: Floats  # [member, member, lane], flat


@inline
def _square(covariance: Reals, x_variance: Reals, y_variance: Reals) -> Reals:
    square, least = covariance * covariance / (x_variance * y_variance), splat(COLLINEAR)
    square = choose(less(square, splat(LARGEST_SQUARE)), square, splat(LARGEST_SQUARE))
    return choose(less(least, x_variance) & less(least, y_variance), square, splat(UNDECIDED))


@inline
def factor_set(data: Data, scratch: Scratch, size: int) -> None:
    """Cholesky through the set's columns, keeping the rows that it shares with the last set. x's residual is left.

    The diagonal gets the inverse of each pivot, or 0 for a member that the earlier ones determine, which skips it.
    """
    variables, factor, n_same = scratch.given, scratch.factor, 0
    while n_same < size and variables[n_same] == scratch.factored[n_same]:
        n_same += 1
    for i in range(np.uint64(n_same), np.uint64(size + 1)):
        scratch.factored[i] = variables[i] if i < size else -1
        for j in range(np.uint64(i + 1)):
            value = data.products[np.uint64(variables[i]), np.uint64(variables[j])]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            if j == i and j < size:
                value = 1 / math.sqrt(value) if value > COLLINEAR else 0.0
            factor[i, j] = value * factor[j, j] if j < i else value


@inline
def complete_squares(data: Data, scratch: Scratch, size: int, who: Lanes) -> Reals:
    """After `factor_set`, as if nothing were missing."""
    factor, solved, n, left, value = scratch.factor, scratch.lanes, len(data.products), splat(1.0), splat(0.0)
    for i in range(np.uint64(size + 1)):
        value = gather(data.products, scratch.given[i] * n, who)
        for j in range(i):
            value -= splat(factor[i, j]) * load(solved, j * WIDTH)
        if i < size:
            value *= splat(factor[i, i])
            left -= value * value
            store(solved, i * WIDTH, value)
    return _square(value, splat(factor[size, size]), left)


@routine
def drop_rows(data: Data, scratch: Scratch, size: int) -> int:
    """Take out the rows in which the set or x has a gap, and return their number. `restore_rows` undoes it."""
    variables, shared, n, n_dropped = scratch.given, scratch.shared, size + 1, 0
    for word in range(data.absent.shape[1]):
        bits = 0
        for i in range(n):
            bits |= data.absent[variables[i], word]
        while bits:
            row, bits = 64 * word + lowest_bit(bits), bits & (bits - 1)
            scratch.dropped[n_dropped], scratch.kept[row], n_dropped = row, 0.0, n_dropped + 1
    for i in range(n):
        for j in range(i + 1):
            first, second, total, product = data.filled[variables[i]], data.filled[variables[j]], 0.0, 0.0
            for row in scratch.dropped[:n_dropped]:
                total, product = total + first[np.uint64(row)], product + first[np.uint64(row)] * second[np.uint64(row)]
            shared[i, j], shared[n, i] = data.products[variables[j], variables[i]] - product, total
    return n_dropped


@inline
def restore_rows(scratch: Scratch, n_dropped: int) -> None:
    for row in scratch.dropped[:n_dropped]:
        scratch.kept[np.uint64(row)] = 1.0


@inline
def _at(i: int, j: int) -> int:
    return (i * (i + 1) // 2 + j) * WIDTH


@inline
def _subtract(lanes: Floats, at: int, value: Reals) -> None:
    store(lanes, at, load(lanes, at) - value)


@inline
def _moments(data: Data, scratch: Scratch, size: int, who: Lanes, n_dropped: int) -> Reals:
    """Fill a triangle with the products on each lane's rows, and its next row with the sums. Returns the counts."""
    variables, lanes, (n_variables, n_rows), y = scratch.given, scratch.lanes, data.filled.shape, size + 1
    sums, cells, y_start = _at(y + 1, 0), _at(y + 2, 0), who * splat(n_rows)
    for i in range(y):
        for j in range(i + 1):
            store(lanes, _at(i, j), splat(scratch.shared[i, j]))
        store(lanes, _at(y, i), gather(data.products, variables[i] * n_variables, who))
        store(lanes, sums + i * WIDTH, splat(-scratch.shared[y, i]))
    y_square, y_sum, n_kept = splat(1.0), splat(0.0), splat(float(n_rows - n_dropped))
    for row in scratch.dropped[:n_dropped]:
        value = gather(data.filled, row, y_start)
        y_square, y_sum = y_square - value * value, y_sum - value
        for i in range(y):
            _subtract(lanes, _at(y, i), value * splat(data.filled[np.uint64(variables[i]), np.uint64(row)]))
    store(lanes, _at(y, y), y_square)
    store(lanes, sums + y * WIDTH, y_sum)
    gap, end = gather(data.first_gap, 0, who), gather(data.first_gap, 1, who)
    while less(gap, end):
        waiting, rows = less(gap, end), gather(data.gaps, 0, gap)
        weight = choose(waiting, gather(scratch.kept, 0, rows), splat(0.0))
        gap, n_kept = choose(waiting, gap + splat(1), gap), n_kept - weight
        for i in range(y):
            value = gather(data.filled, variables[i] * n_rows, rows) * weight
            store(lanes, cells + i * WIDTH, value)
            _subtract(lanes, sums + i * WIDTH, value)
            for j in range(i + 1):
                _subtract(lanes, _at(i, j), value * load(lanes, cells + j * WIDTH))
    return n_kept


@routine
def incomplete_squares(data: Data, scratch: Scratch, size: int, first_slot: int, n_dropped: int) -> None:
    """After `drop_rows`: fill a block's squares and df, each lane from the rows that have all its variables."""
    who, lanes, sums = load(scratch.wanted, first_slot), scratch.lanes, _at(size + 2, 0)
    n_kept = _moments(data, scratch, size, who, n_dropped)
    share = splat(1.0) / choose(less(n_kept, splat(1.0)), splat(1.0), n_kept)
    for i in range(size + 2):
        for j in range(i + 1):
            value = load(lanes, _at(i, j)) - load(lanes, sums + i * WIDTH) * load(lanes, sums + j * WIDTH) * share
            for k in range(min(j, size)):
                value -= load(lanes, _at(i, k)) * load(lanes, _at(j, k))
            if j == i and j < size:
                value = choose(less(splat(COLLINEAR), value), splat(1.0) / root(value), splat(0.0))
            store(lanes, _at(i, j), value * load(lanes, _at(j, j)) if j < min(i, size) else value)
    residuals = load(lanes, _at(size + 1, size)), load(lanes, _at(size, size)), load(lanes, _at(size + 1, size + 1))
    store(scratch.squares, first_slot, _square(residuals[0], residuals[1], residuals[2]))
    store(scratch.df, first_slot, n_kept - splat(float(size + data.lost_df)))
