"""`gpubn.simulate`: data from a known network."""

import graphlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import csv as arrow_csv

from gpubn.arrays import MISSING, Codes
from gpubn.errors import InputError, some
from gpubn.files import PathLike, replacing
from gpubn.options import check_between, check_whole
from gpubn.results.network import Edge, Network
from gpubn.simulation.bif import read_bif
from gpubn.simulation.model import Node, random_model, sample

if TYPE_CHECKING:
    import pandas as pd


def separator_for(path: PathLike) -> str:
    suffix = Path(Path(path).name.removesuffix(".gz")).suffix.lower()
    if suffix not in (".csv", ".tsv"):
        raise InputError(f"Cannot tell which format to give {path}. End its name in .csv, .tsv, .csv.gz or .tsv.gz.")
    return "," if suffix == ".csv" else "\t"


def graph_of(model: list[Node]) -> Network:
    arcs = (Edge(model[parent].name, node.name, True) for node in model for parent in node.parents)
    return Network(tuple(node.name for node in model), tuple(arcs))


@dataclass(frozen=True, eq=False)
class Simulation:
    """Sampled data, and `truth`, the directed graph behind it."""

    truth: Network
    _model: list[Node] = field(repr=False)
    _codes: Codes = field(repr=False)

    @property
    def data(self) -> "pd.DataFrame":
        """Observations x variables, with categorical columns."""
        import pandas as pd

        columns = zip(self._model, self._codes, strict=True)
        return pd.DataFrame(
            {node.name: pd.Categorical.from_codes(codes, pd.Index(node.levels)) for node, codes in columns}
        )

    def save(self, path: PathLike) -> None:
        """Write the data as CSV or TSV, atomically; a name that ends in .gz compresses it."""
        separator, pairs = separator_for(path), zip(self._model, self._codes, strict=True)
        table = pa.table({node.name: pa.DictionaryArray.from_arrays(codes, list(node.levels)) for node, codes in pairs})
        plain = not any(mark in level for node in self._model for level in node.levels for mark in f'{separator}"\r\n')
        settings = arrow_csv.WriteOptions(delimiter=separator, quoting_style="none" if plain else "needed")
        with replacing(path) as partial, pa.output_stream(partial) as stream:
            arrow_csv.write_csv(table, stream, settings)


def simulate(
    network: PathLike | None = None,
    *,
    observations: int = 5000,
    seed: int = 0,
    nodes: int = 50,
    mean_parents: float = 1.2,
    max_parents: int = 3,
    levels: int = 3,
) -> Simulation:
    """Sample discrete data from the BIF file `network`, or else from a random one that the last four options shape."""
    check_whole("observations", observations, 1)
    check_whole("seed", seed, 0)
    check_whole("nodes", nodes, 2)
    check_between("mean_parents", mean_parents, 0, math.inf)
    check_whole("max_parents", max_parents, 0, 24)
    check_whole("levels", levels, 2, MISSING)
    model = read_bif(Path(network)) if network else random_model(nodes, mean_parents, max_parents, levels, seed)
    try:
        order = list(graphlib.TopologicalSorter({i: node.parents for i, node in enumerate(model)}).static_order())
    except graphlib.CycleError as error:
        raise InputError(
            f"{network} has a cycle through {some(model[i].name for i in error.args[1][1:])}. Break it."
        ) from None
    return Simulation(graph_of(model), model, sample(model, order, observations, seed))
