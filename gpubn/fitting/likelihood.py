"""How probable data are under a model."""

import math
from collections.abc import Iterator

import numpy as np

from gpubn.arrays import Floats
from gpubn.errors import some, warn
from gpubn.fitting.coding import apply_levels, measurements, take_variables
from gpubn.fitting.estimates import table_cells
from gpubn.results.model import Model
from gpubn.tables.table import Table


def log_likelihood(model: Model, table: Table) -> float:
    table = take_variables(table, model.names)
    sums, n_skipped, n_rows = {}, 0, table.values.shape[1]
    for name, terms in (_gaussian_terms if model.gaussians else _table_terms)(model, table):
        sums[name] = float(terms.sum())
        n_skipped += n_rows - len(terms)
    if n_skipped:
        warn(
            f"The log-likelihood leaves out {n_skipped:,} of its {n_rows * len(sums):,} terms, in which a variable or "
            "one of its parents is missing. Another network would leave out others."
        )
    if impossible := [name for name, total in sums.items() if total == -math.inf]:
        warn(f"The model gives probability 0 to values of {some(impossible)}. Fit it with --prior-weight 1.")
    return math.fsum(sums.values())


def _table_terms(model: Model, table: Table) -> Iterator[tuple[str, Floats]]:
    codes = apply_levels(table, model.tables, model.cuts)
    for child, node in enumerate(model.tables):
        cells = table_cells(codes[[*node.parents, child]], node.probabilities.shape)
        with np.errstate(divide="ignore"):
            terms = np.log(node.probabilities.ravel()[cells])
        yield node.name, terms


def _gaussian_terms(model: Model, table: Table) -> Iterator[tuple[str, Floats]]:
    values = measurements(table)
    if exact := [node.name for node in model.gaussians if not node.sd]:
        warn(f"Constants and exact functions of their parents have no density, and are left out: {some(exact)}.")
    for child, node in enumerate(model.gaussians):
        if node.sd:
            z = (values[child] - node.mean(values)) / node.sd
            yield node.name, -0.5 * z[~np.isnan(z)] ** 2 - math.log(node.sd * math.sqrt(2 * math.pi))
