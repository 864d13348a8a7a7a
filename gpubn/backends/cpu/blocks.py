"""The log marginal likelihood of a block of cells, and draws in proportion to exponentials."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.arithmetic import HALF_LOG_TWO_PI, exp, first_at_least, log, stirling, uniform
from gpubn.backends.cpu.jit import inline, kernel, routine
from gpubn.backends.module_types import COUNT, SCORE, SQUARES, SUM

WEIGHT_SCALE = 2.0**40  # weights are whole numbers, so their sums do not depend on the order
NEW_WEIGHT = 1.0  # the log-weight of opening a new cluster or group


class Scorer(NamedTuple):
    """A block with count c scores `count_terms[c]` - (alpha + c / 2) ln(its posterior beta)."""

    lambda_: float
    alpha: float
    beta: float
    constant: float
    count_terms: Floats


@routine
def log_gamma(x: float) -> float:
    """Stirling's series, after a shift to where it is exact in double precision."""
    shift = 1.0
    while x < 16:
        shift, x = shift * x, x + 1
    return stirling(x) - log(shift)


@routine
def compute_count_term(lambda_: float, alpha: float, constant: float, count: float) -> float:
    return constant - count * HALF_LOG_TWO_PI - 0.5 * log(lambda_ + count) + log_gamma(alpha + 0.5 * count)


@kernel
def fill_count_terms(lambda_: float, alpha: float, beta: float, terms: Floats) -> float:
    """Returns the prior's constant."""
    constant = 0.5 * log(lambda_) + alpha * log(beta) - log_gamma(alpha)
    for count in range(len(terms)):
        terms[count] = compute_count_term(lambda_, alpha, constant, float(count))
    return constant


@inline
def count_term(scorer: Scorer, count: float) -> float:
    if count < len(scorer.count_terms):
        return scorer.count_terms[np.uint64(np.int64(count))]
    return compute_count_term(scorer.lambda_, scorer.alpha, scorer.constant, count)


@inline
def spread_term(scorer: Scorer, count: float, total: float, squares: float) -> float:
    spread = squares - total * total / (scorer.lambda_ + count)
    return (scorer.alpha + 0.5 * count) * log(scorer.beta + 0.5 * (spread if spread > 0 else 0.0))


@kernel
def block_score(scorer: Scorer, count: float, total: float, squares: float) -> float:
    return count_term(scorer, count) - spread_term(scorer, count, total, squares)


@inline
def score_all(scorer: Scorer, blocks: Floats, n: int) -> None:
    """Fill the scores of the first n blocks. The look-ups come first, so that the second loop vectorises."""
    counts, totals, squares, scores = blocks[COUNT], blocks[SUM], blocks[SQUARES], blocks[SCORE]
    for j in range(n):
        scores[j] = count_term(scorer, counts[j])
    for j in range(n):
        scores[j] -= spread_term(scorer, counts[j], totals[j], squares[j])


@inline
def add_to_all(blocks: Floats, n: int, count: float, total: float, squares: float, joined: Floats) -> None:
    for j in range(n):
        joined[COUNT, j], joined[SUM, j] = blocks[COUNT, j] + count, blocks[SUM, j] + total
        joined[SQUARES, j] = blocks[SQUARES, j] + squares


@kernel
def joint_scores(scorer: Scorer, sums: Floats, clusters: Ints, added: Floats, work: Floats, scores: Floats) -> None:
    """Of each cluster with the `added` sums, if each observation is a block. `sums` is [cluster, 3, observation]."""
    m = added.shape[1]
    for i in range(len(clusters)):
        for row in range(3):
            own, more, joined = sums[clusters[i], row], added[row], work[row]
            for j in range(m):
                joined[j] = own[j] + more[j]
        score_all(scorer, work, m)
        total = 0.0
        for j in range(m):
            total += work[SCORE, j]
        scores[i] = total


@inline
def weigh(log_weights: Floats, n: int, weights: Ints) -> tuple[int, float]:
    """Fill whole-number weights. Returns their sum, and the largest log-weight, which gets `WEIGHT_SCALE`."""
    top, total = -np.inf, 0
    for j in range(n):
        top = log_weights[j] if log_weights[j] > top else top
    for j in range(n):
        weight = int(exp(log_weights[j] - top) * WEIGHT_SCALE)
        weights[j], total = weight, total + weight
    return total, top


@inline
def pick(weights: Ints, total: int, chance: float) -> int:
    left, j = min(int(chance * total), total - 1), 0
    while left >= weights[np.uint64(j)]:
        left -= weights[np.uint64(j)]
        j += 1
    return j


@inline
def draw(log_weights: Floats, n: int, weights: Ints, key: int, counter: int) -> int:
    return pick(weights, weigh(log_weights, n, weights)[0], uniform(key, counter))


@kernel
def draw_from_lists(
    log_weights: Floats,
    start: Ints,
    chances: Floats,
    weights: Ints,
    picks: Ints,
    log_totals: Floats,
    first: int,
    end: int,
) -> None:
    """For each list, a pick per chance, and the logarithm of the sum of its weights. An empty list has the sum 0."""
    for row in range(first, end):
        n = start[row + 1] - start[row]
        total, top = weigh(log_weights[start[row] :], n, weights)
        log_totals[row] = top + log(total / WEIGHT_SCALE) if top > -np.inf else top
        if top > -np.inf:
            for j in range(1, n):
                weights[j] += weights[j - 1]
            for k in range(chances.shape[1]):
                picks[row, k] = first_at_least(weights, 0, n, min(int(chances[row, k] * total), total - 1) + 1)
