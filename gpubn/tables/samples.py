"""An expression matrix with a class for each sample, as the selection methods need it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.errors import InputError, some, warn
from gpubn.tables.classes import Labels, read_labels
from gpubn.tables.expression import check_numbers, digest_of, order_by_name
from gpubn.tables.selection import dense
from gpubn.tables.table import Table

SMALLEST_CLASS = 2


class Samples(NamedTuple):
    """Genes and samples are held sorted by name, so that the order of the input changes no random draw."""

    genes: list[str]  # in the order of the input
    gene_rows: Ints  # the row of `values` for each of those
    names: list[str]
    columns: Ints  # in the order of the input
    values: Floats
    classes: Labels
    origins: Labels

    def digest(self) -> str:
        labels = self.classes.of_sample.tolist(), self.origins.of_sample.tolist()
        return digest_of([self.values.shape, *labels], self.values)

    def facts(self) -> dict[str, Any]:
        return {"variables": len(self.genes), "observations": len(self.names), "classes": self.classes.sizes}


def sample_names(table: Table, data: Any) -> list[str]:
    """A DataFrame's rows go by its index, and an array's by their positions from 0, as in a Series."""
    n_samples = table.values.shape[1]
    numbers = data.index if hasattr(data, "columns") and len(data) == n_samples else range(n_samples)
    names = [*(table.observations or map(str, numbers))]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The matrix has several samples named {some(repeated)}. Give each a name of its own.")
    return names


def label_samples(table: Table, names: list[str], classes: Any, origins: Any, method: str) -> Samples:
    """Without `classes` or `origins`, all samples share one."""
    check_numbers(table, method)
    alike = Labels.of(["all"] * len(names))
    by_class = alike if classes is None else read_labels(classes, names, "class")
    by_origin = alike if origins is None else read_labels(origins, names, "origin")
    unlabelled = np.minimum(by_class.of_sample, by_origin.of_sample) < 0
    if unlabelled.all():
        raise InputError("No sample has a class. Check the class file.")
    if unlabelled.any():
        warn(f"Samples without a label are left out: {some(names[sample] for sample in np.flatnonzero(unlabelled))}.")
    kept, rows = order_by_name(names), order_by_name(table.names)
    kept = kept[~unlabelled[kept]]
    by_class = by_class.take(kept)
    if small := [name for name, size in by_class.sizes.items() if size < SMALLEST_CLASS]:
        lone = (
            names[sample] for sample, at in zip(kept, by_class.of_sample, strict=True) if by_class.names[at] in small
        )
        raise InputError(
            f"{method} need at least {SMALLEST_CLASS} samples of a class, but {some(small)} has only {some(lone)}. "
            "Correct the class, or make it NA to leave the sample out."
        )
    values = table.values[rows].take(kept, axis=1).astype(np.float64, copy=False)
    named = [names[sample] for sample in kept]
    return Samples(table.names, np.argsort(rows), named, np.argsort(kept), values, by_class, by_origin.take(kept))


def check_complete(values: Floats, genes: Sequence[str], rows: Ints) -> None:
    """`rows` gives each gene's row."""
    if len(gapped := np.flatnonzero(np.isnan(values.sum(1))[rows])):
        raise InputError(
            f"Random forests need every value, but {len(gapped):,} gene(s) have gaps: "
            f"{some(genes[gene] for gene in gapped.tolist())}. Fill them in, or remove those genes."
        )


def complete_genes(table: Table, genes: Sequence[str]) -> Floats:
    """The values of the genes that a forest uses."""
    rows = {name: row for row, name in enumerate(table.names)}
    if absent := [gene for gene in genes if gene not in rows or table.categorical[rows[gene]]]:
        raise InputError(
            f"The forest uses {len(absent):,} gene(s) for which the matrix has no numbers: {some(absent)}. Name the "
            "genes as in training, and check --variables."
        )
    values = dense(table.values[[rows[gene] for gene in genes]]).astype(np.float64)
    check_complete(values, genes, np.arange(len(genes)))
    return values
