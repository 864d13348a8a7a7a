"""Rank products and rank sums with a permutation null (Breitling et al. 2004), shared out as in SPRINT."""

import math
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.logarithms import log_table
from gpubn.backends.ranking import PRESENT, Comparisons, RankSums
from gpubn.options import RankStatistic
from gpubn.parallel.checkpoint import Record
from gpubn.parallel.job import Job
from gpubn.parallel.streams import keys_for


class Significance(NamedTuple):
    """Each of shape (2, genes): first for the ascending ranks of the comparisons, then for the descending ones."""

    statistic: Floats
    rank: Floats
    p_value: Floats
    pfp: Floats


def _scale(n_genes: int, n_comparisons: int) -> int:
    return 2 ** min(40, int(62 - math.log2(n_comparisons * math.log(2 * n_genes + 2))))


def compare(first: Ints, second: Ints, divided: bool, n_genes: int, statistic: RankStatistic) -> Comparisons:
    if statistic == "sum":
        return Comparisons(first, second, divided, np.arange(2 * n_genes + 2))
    logs = log_table(2 * n_genes + 2, _scale(n_genes, len(first)))
    return Comparisons(first, second, divided, logs - logs[2])


def mean_terms(sums: Ints) -> Floats:
    """Shape (2, matrices, genes). NaN for a gene without comparisons."""
    with np.errstate(invalid="ignore"):
        return np.stack([sums[:, direction] / sums[:, PRESENT] for direction in range(2)])


def _twice_below(ordered: Floats, values: Floats) -> Ints:
    """For each value, twice the number of smaller entries, plus the equal ones."""
    return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")


def count_null(null: Floats, observed: Floats) -> Ints:
    """Twice the null values below each of the sorted observed ones, and then twice all. Shape (2, genes + 1)."""
    return np.stack([_twice_below(np.sort(null[way], None), np.append(observed[way], np.inf)) for way in range(2)])


def find_significance(
    backend: RankSums, job: Job, statistic: RankStatistic, n_permutations: int, seed: int
) -> Significance:
    """Every gene must have a comparison."""
    (n_samples, n_genes), n_comparisons = backend.values.shape, len(backend.comparisons.first)
    with job.phase("observed ranks"):
        with job.computing():
            sums = backend.observed(job.ranks.part_of(n_comparisons))
        observed = mean_terms(job.ranks.combine(sums, "sum"))[:, 0]
    ordered = np.sort(observed)

    def permute(block: range) -> Record:
        mine, counts = block.start + np.array(job.deal(len(block))), np.zeros((2, n_genes + 1), np.int64)
        step = max(backend.batch_bytes // (backend.values.nbytes + 48 * n_genes + 16 * n_comparisons), 1)
        with job.computing():
            for first in range(0, len(mine), step):
                keys = keys_for(seed, mine[first : first + step, None], np.arange(n_samples))
                counts += count_null(mean_terms(backend.shuffled(keys)), ordered)
        job.book(tests=len(mine) * n_comparisons)
        return {"counts": job.ranks.combine(counts, "sum")}

    with job.phase("permutations"):
        seconds = backend.seconds_per_value * n_genes * (n_comparisons + n_samples)
        counts = job.in_blocks("permutations", n_permutations, seconds, permute, summed={"counts"})["counts"]
    return significance_of(observed, counts, n_permutations, statistic, n_comparisons)


def significance_of(
    observed: Floats, counts: Ints, n_permutations: int, statistic: RankStatistic, n_comparisons: int
) -> Significance:
    ordered = np.sort(observed)
    rank = (np.stack([*map(_twice_below, ordered, observed)]) + 1) / 2
    below = np.take_along_axis(counts, rank.astype(np.int64) - 1, axis=1)
    value = observed / 2 if statistic == "sum" else np.exp(observed / _scale(observed.shape[1], n_comparisons))
    return Significance(value, rank, below / np.maximum(counts[:, -1:], 1), below / (2 * n_permutations) / rank)
