"""What a rank product compares: pairs of samples within each origin, or single samples of ratios."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Bools, Floats, Ints
from gpubn.errors import InputError, some, warn
from gpubn.tables.samples import Samples

MOST_COMPARISONS = 10_000_000
SMALLEST_RATIO_TERM = 1e-100
ONE_SIDED = 0.95  # ratios that lie on one side of no change more often than this are not ratios


class Contrast(NamedTuple):
    """A comparison's smallest value belongs to the gene that is most up."""

    values: Floats  # [sample, ranked gene]
    first: Ints
    second: Ints
    divided: bool
    ranked: Bools  # [gene]: it has a comparison
    fold_changes: Floats  # [origin, gene]


def contrast(samples: Samples, logged: bool, impute: bool) -> Contrast:
    _check_values(samples, logged)
    values, paired, groups = samples.values.T.copy(), len(samples.classes.names) == 2, _groups(samples)
    for group in groups if impute else ():
        part = values[np.concatenate(group)]
        with np.errstate(invalid="ignore"):
            values[np.concatenate(group)] = np.where(part == part, part, np.nansum(part, 0) / (part == part).sum(0))

    means = np.array([[values[members].mean(0) for members in group] for group in groups])
    changes = (np.subtract if logged else np.divide)(means[:, 1], means[:, 0]) if paired else means[:, 0]
    ranked = np.any([np.all([~np.isnan(values[members]).all(0) for members in group], 0) for group in groups], 0)
    if ranked.sum() < 2:
        raise InputError("Fewer than two genes have values to compare. Check the matrix, and --variables.")
    if not ranked.all():
        lacking = (gene for gene, row in zip(samples.genes, samples.gene_rows, strict=True) if not ranked[row])
        warn(f"{(~ranked).sum():,} gene(s) have too many missing values to be compared, and get NA: {some(lacking)}.")
    if not paired:  # each sample is compared with a row of zeros
        values, groups = (
            np.vstack([values, np.zeros_like(values[0])]),
            [[np.array([len(values)]), np.arange(len(values))]],
        )
    first, second = np.hstack([np.reshape(np.meshgrid(*group, indexing="ij"), (2, -1)) for group in groups])
    return Contrast(np.ascontiguousarray(values[:, ranked]), first, second, paired and not logged, ranked, changes)


def _groups(samples: Samples) -> list[list[Ints]]:
    """The samples of each class within each origin."""
    classes, origins = samples.classes, samples.origins
    if len(classes.names) > 2:
        raise InputError(
            f"A rank product compares two classes, but there are {len(classes.names)}: {some(classes.names)}. "
            "Give the samples of the others the class NA."
        )
    groups = [
        [np.flatnonzero((origins.of_sample == origin) & (classes.of_sample == k)) for k in range(len(classes.names))]
        for origin in range(len(origins.names))
    ]
    if lacking := [name for name, group in zip(origins.names, groups, strict=True) if not all(map(len, group))]:
        raise InputError(
            f"These origins lack one of the classes {some(classes.names)}: {some(lacking)}. Merge them with another "
            "origin, or give their samples the class NA."
        )
    if (n_comparisons := sum(np.prod([*map(len, group)]) for group in groups)) > MOST_COMPARISONS:
        raise InputError(
            f"The classes form {n_comparisons:,} pairs of samples; the limit is {MOST_COMPARISONS:,}. Pool the "
            "samples, or divide them among --origins."
        )
    return groups


def _check_values(samples: Samples, logged: bool) -> None:
    values, paired = samples.values, len(samples.classes.names) > 1
    if paired and not logged and (small := np.fmin.reduce(values, 1)[samples.gene_rows] < SMALLEST_RATIO_TERM).any():
        raise InputError(
            "With --no-logged the samples are divided by each other, but these genes have values of 0 or less: "
            f"{some(samples.genes[gene] for gene in np.flatnonzero(small))}. Add a pseudocount, or take logarithms."
        )
    if not paired and (values >= (0 if logged else 1)).sum() > ONE_SIDED * (values == values).sum():
        warn(
            "One class means that every sample is a ratio of two conditions, yet nearly all values are high. "
            "To compare two groups of samples, give --classes."
        )
