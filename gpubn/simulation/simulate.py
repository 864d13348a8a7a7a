"""`gpubn.simulate`: data from a known network."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import csv as arrow_csv

from gpubn.arrays import MISSING, Array
from gpubn.errors import InputError
from gpubn.files import PathLike, replacing
from gpubn.memory import check_memory
from gpubn.options import check_between, check_whole
from gpubn.results.loading import as_model
from gpubn.results.model import Model
from gpubn.results.network import Network
from gpubn.results.tables import warn_of_formulas
from gpubn.simulation.model import random_model, sample, sample_gaussian

if TYPE_CHECKING:
    import pandas as pd


def separator_for(path: PathLike) -> str:
    suffix = Path(Path(path).name.removesuffix(".gz")).suffix.lower()
    if suffix not in (".csv", ".tsv"):
        raise InputError(f"Cannot tell which format to give {path}. End its name in .csv, .tsv, .csv.gz or .tsv.gz.")
    return "," if suffix == ".csv" else "\t"


@dataclass(frozen=True, eq=False)
class Simulation:
    """Sampled data, the `model` that it came from, and `truth`, that model's directed graph."""

    model: Model
    _values: Array = field(repr=False)  # [node, row]

    @property
    def truth(self) -> Network:
        return self.model.network

    @property
    def data(self) -> "pd.DataFrame":
        """Observations x variables; discrete ones are categorical columns."""
        import pandas as pd

        if self.model.gaussians:
            return pd.DataFrame(self._values.T, columns=self.model.names)
        columns = zip(self.model.tables, self._values, strict=True)
        return pd.DataFrame(
            {node.name: pd.Categorical.from_codes(codes, pd.Index(node.levels)) for node, codes in columns}
        )

    def save(self, path: PathLike) -> None:
        """Write the data as CSV or TSV, atomically; a name that ends in .gz compresses it."""
        separator, nodes, columns = separator_for(path), self.model.tables, list(self._values)
        if nodes:
            pairs = zip(nodes, columns, strict=True)
            columns = [pa.DictionaryArray.from_arrays(codes, list(node.levels)) for node, codes in pairs]
        table, levels = pa.table(columns, names=self.model.names), {level for node in nodes for level in node.levels}
        warn_of_formulas([*self.model.names, *sorted(levels)], path)
        plain = not any(mark in level for level in levels for mark in f'{separator}"\r\n')
        settings = arrow_csv.WriteOptions(delimiter=separator, quoting_style="none" if plain else "needed")
        with replacing(path) as partial, pa.output_stream(partial) as stream:
            arrow_csv.write_csv(table, stream, settings)


def simulate(
    network: Model | PathLike | None = None,
    *,
    observations: int = 5000,
    seed: int = 0,
    nodes: int = 50,
    mean_parents: float = 1.2,
    max_parents: int = 3,
    levels: int = 3,
) -> Simulation:
    """Sample a model, or its .json or BIF file; or else a random discrete one, which the last four options shape."""
    check_whole("observations", observations, 1)
    check_whole("seed", seed, 0)
    check_whole("nodes", nodes, 2)
    check_between("mean_parents", mean_parents, 0, math.inf)
    check_whole("max_parents", max_parents, 0, 24)
    check_whole("levels", levels, 2, MISSING)
    model = as_model(network) if network else Model.of(random_model(nodes, mean_parents, max_parents, levels, seed))
    n_bytes = observations * (len(model.nodes) * (8 if model.gaussians else 1) + 32)
    check_memory(n_bytes, f"A sample of {observations:,} observations", "Ask for fewer.")
    if model.gaussians:
        return Simulation(model, sample_gaussian(model.gaussians, model.order(), observations, seed))
    return Simulation(model, sample(model.tables, model.order(), observations, seed))
