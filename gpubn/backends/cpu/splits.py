"""Scores of "regulator above or below a value" as an explanation of a tree node, and upper bounds on them.

A split scores the largest log-likelihood of the logistic model with that threshold. kernels/splits.cu is the twin of
this file. Terms are computed in one loop and summed in another, so the first vectorises and the sums keep their order.
"""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Codes, Floats, Ints
from gpubn.backends.cpu.arithmetic import LN2, exp, log, uniform
from gpubn.backends.cpu.jit import inline, kernel, routine
from gpubn.backends.cpu.lanes import WIDTH, bits_of
from gpubn.backends.module_types import N_BINS, Nodes

X, Y, WEIGHT, LIKELIHOOD, SLOPE, CURVATURE = range(
    6
)  # the rows of a thread's points; Y is -1 on the left, +1 on the right
FIT_DECREMENT, FIT_MARGIN, FIT_STEPS = 1e-4, 0.01, 40
SCORE_DECREMENT, SCORE_STEPS = 1e-10, 200


class Child(NamedTuple):
    n: int
    total: float
    lowest: float
    highest: float


def new_points(n_observations: int) -> Floats:
    return np.zeros((6, n_observations + 2 * N_BINS + WIDTH))


@inline
def _load_child(cells: Floats, observations: Ints, first: int, end: int, side: float, points: Floats, at: int) -> Child:
    n, total, lowest, highest = 0, 0.0, np.inf, -np.inf
    for i in range(first, end):
        x = cells[np.uint32(observations[np.uint64(i)])]
        if x == x:
            points[X, np.uint64(at + n)], points[Y, np.uint64(at + n)] = x, side
            n, total, lowest, highest = n + 1, total + x, min(lowest, x), max(highest, x)
    return Child(n, total, lowest, highest)


@inline
def _load(cells: Floats, nodes: Nodes, node: int, points: Floats) -> tuple[Child, Child]:
    """The present values of a regulator at a node, left child first."""
    left = _load_child(cells, nodes.observations, nodes.first[node], nodes.middle[node], -1.0, points, 0)
    return left, _load_child(cells, nodes.observations, nodes.middle[node], nodes.end[node], 1.0, points, left.n)


@inline
def _sign(z: float, left: Child, right: Child, keep_perfect: bool) -> int:
    """+1 or -1 for a candidate, 0 for a value that is none: it must lie between the children's means."""
    at_left, at_right = z * left.n, z * right.n
    rising = (
        (left.total < at_left) & (right.total > at_right) & (keep_perfect | (left.highest > z) | (right.lowest < z))
    )
    falling = (
        (left.total >= at_left) & (right.total <= at_right) & ((left.total != at_left) | (right.total != at_right))
    )
    return rising * 1 - (falling & (keep_perfect | (left.lowest < z) | (right.highest > z))) * 1


@routine
def _fit(points: Floats, n: int) -> float:
    """A bound on the log-likelihood of any logistic regression of Y on X, by damped Newton steps. 0 if in doubt."""
    x, y, weight = points[X], points[Y], points[WEIGHT]
    likelihood, slope, curvature = points[LIKELIHOOD], points[SLOPE], points[CURVATURE]
    on_left = on_right = centre = 0.0
    left_low = right_low = np.inf
    left_high = right_high = -np.inf
    for i in range(n):
        centre += weight[i] * x[i]
        if y[i] < 0:
            on_left, left_low, left_high = on_left + weight[i], min(left_low, x[i]), max(left_high, x[i])
        else:
            on_right, right_low, right_high = on_right + weight[i], min(right_low, x[i]), max(right_high, x[i])
    if left_high <= right_low or right_high <= left_low:
        return 0.0
    centre /= on_left + on_right
    a, b, step_a, step_b, best = log(on_right / on_left), 0.0, 0.0, 0.0, -np.inf
    for _ in range(FIT_STEPS):
        for i in range((n + WIDTH - 1) // WIDTH * WIDTH):
            t = y[i] * (a + b * (x[i] - centre))
            e = exp(-abs(t))
            share = 1 / (1 + e)
            likelihood[i] = weight[i] * ((t if t < 0 else 0.0) - log(1 + e))
            slope[i], curvature[i] = weight[i] * y[i] * (share if t < 0 else e * share), weight[i] * (e * share * share)
        value = g0 = g1 = h00 = h01 = h11 = 0.0
        for i in range(n):
            d = x[i] - centre
            value, g0, g1 = value + likelihood[i], g0 + slope[i], g1 + slope[i] * d
            h00, h01, h11 = h00 + curvature[i], h01 + curvature[i] * d, h11 + curvature[i] * d * d
        if value < best:
            step_a, step_b = 0.5 * step_a, 0.5 * step_b
            a, b = a - step_a, b - step_b
            continue
        determinant = h00 * h11 - h01 * h01
        if not determinant > 1e-12 * h00 * h11:
            return 0.0
        best, step_a, step_b = value, (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
        if g0 * step_a + g1 * step_b < FIT_DECREMENT:
            return value + FIT_MARGIN
        a, b = a + step_a, b + step_b
    return 0.0


@inline
def _bound(points: Floats, n: int, n_missing: int) -> float:
    """The observation at the threshold is a coin toss, and so is each missing one."""
    return min(_fit(points, n), -LN2) - n_missing * LN2


@kernel
def bound_coarsely(
    values: Floats, bins: Codes, nodes: Nodes, regulators: Ints, keep_perfect: bool, points: Floats,
    node_of: Ints, counts: Ints, bounds: Floats, first: int, end: int,
) -> None:  # fmt: skip
    """For (node, regulator) pairs: the number of candidates, and a bound from the means of each child's bins."""
    for pair in range(first, end):
        node, cells, bin_of = node_of[pair], values[regulators[pair]], bins[regulators[pair]]
        left, right = _load(cells, nodes, node, points)
        count = 0
        for i in range(left.n + right.n):
            count += _sign(points[X, i], left, right, keep_perfect) != 0
        counts[pair], bounds[pair] = count, -np.inf
        if not count:
            continue
        x, weight = points[X], points[WEIGHT]
        for point in range(2 * N_BINS):
            x[point] = weight[point] = 0.0
        for i in range(nodes.first[node], nodes.end[node]):
            observation = np.uint32(nodes.observations[np.uint64(i)])
            if cells[observation] == cells[observation]:
                at = np.uint64(bin_of[observation] + N_BINS * (i >= nodes.middle[node]))
                x[at], weight[at] = x[at] + cells[observation], weight[at] + 1
        n = 0
        for point in range(2 * N_BINS):
            if weight[point]:
                x[n], weight[n], points[Y, n] = x[point] / weight[point], weight[point], -1.0 if point < N_BINS else 1.0
                n += 1
        bounds[pair] = _bound(points, n, nodes.end[node] - nodes.first[node] - left.n - right.n)


@kernel
def bound_finely(
    values: Floats, nodes: Nodes, node_of: Ints, regulators: Ints, points: Floats, bounds: Floats, first: int, end: int
) -> None:
    """The same bound from the observations themselves."""
    for pair in range(first, end):
        node = node_of[pair]
        left, right = _load(values[regulators[pair]], nodes, node, points)
        n = left.n + right.n
        for i in range(n):
            points[WEIGHT, i] = 1.0
        bounds[pair] = _bound(points, n, nodes.end[node] - nodes.first[node] - n)


@kernel
def list_values(
    values: Floats, nodes: Nodes, node_of: Ints, regulators: Ints, keep_perfect: bool, points: Floats, seen: Ints,
    start: Ints, listed: Floats, signs: Floats, repeats: Ints, first: int, end: int,
) -> None:  # fmt: skip
    """Each pair's distinct candidates, in room for as many as `bound_coarsely` counted. `seen` is a hash table."""
    for pair in range(first, end):
        left, right = _load(values[regulators[pair]], nodes, node_of[pair], points)
        n_slots, at = 2 * (start[pair + 1] - start[pair]), start[pair]
        for slot in range(n_slots):
            seen[slot] = -1
        for i in range(left.n + right.n):
            z = points[X, i] + 0.0  # -0.0 must hash like 0.0
            sign = _sign(z, left, right, keep_perfect)
            if sign != 0:
                slot = int(uniform(bits_of(z), 0) * n_slots)
                while seen[slot] >= 0 and listed[seen[slot]] != z:
                    slot = (slot + 1) % n_slots
                if seen[slot] < 0:
                    seen[slot], listed[at], signs[at] = at, z, sign
                    at += 1
                repeats[seen[slot]] += 1


@inline
def _maximise(points: Floats, n: int, z: float, sign: float) -> tuple[float, float]:
    """The largest log-likelihood over beta, and that beta: Newton's method within a bracket."""
    margin, factor, slope, curvature = points[WEIGHT], points[LIKELIHOOD], points[SLOPE], points[CURVATURE]
    total = squares = wrong = 0.0
    n_zero = 0
    for i in range(n):
        u = margin[i] = sign * points[Y, i] * (points[X, i] - z)
        total, squares, wrong, n_zero = total + u, squares + u * u, wrong + min(u, 0.0), n_zero + (u == 0)
    if wrong == 0:
        return -n_zero * LN2, np.inf
    beta, low, high, value = max(2 * total / squares, 0.0), 0.0, np.inf, 0.0
    for _ in range(SCORE_STEPS):
        for i in range((n + WIDTH - 1) // WIDTH * WIDTH):
            u = margin[i]
            e = exp(-beta * abs(u))
            share = 1 / (1 + e)
            factor[i], slope[i], curvature[i] = 1 + e, u * (share if u < 0 else e * share), u * u * (e * share * share)
        value, product, g, h = beta * wrong, 1.0, 0.0, 0.0
        for i in range(n):
            product, g, h = product * factor[i], g + slope[i], h + curvature[i]
            if i % 512 == 511:  # the factors are at most 2
                value, product = value - log(product), 1.0
        value -= log(product)
        if g * g <= SCORE_DECREMENT * h:
            return value + 0.5 * g * g / h, beta + g / h
        low, high = (beta, high) if g > 0 else (low, beta)
        beta += g / h
        if not low < beta < high:
            beta = 0.5 * (low + high) if high < np.inf else 2 * low
    return value, beta


@kernel
def score_values(
    values: Floats, nodes: Nodes, node_of: Ints, regulators: Ints, points: Floats,
    start: Ints, listed: Floats, signs: Floats, scores: Floats, betas: Floats, first: int, end: int,
) -> None:  # fmt: skip
    """A perfect split has no best beta, and scores its limit."""
    for pair in range(first, end):
        node = node_of[pair]
        left, right = _load(values[regulators[pair]], nodes, node, points)
        n = left.n + right.n
        for at in range(start[pair], start[pair + 1]):
            score, betas[at] = _maximise(points, n, listed[at], signs[at])
            scores[at] = score - (nodes.end[node] - nodes.first[node] - n) * LN2
