"""Which writer a file's name asks for."""

import importlib.util
from collections.abc import Callable
from pathlib import Path

from gpubn.errors import InputError, SetupError
from gpubn.files import PathLike
from gpubn.results.bif_files import write_bif
from gpubn.results.graph_files import write_dot, write_graphml
from gpubn.results.json_files import write_json
from gpubn.results.matrices import write_dense_matrix, write_sparse_matrix
from gpubn.results.model import Model
from gpubn.results.network import Network
from gpubn.results.spreadsheets import write_workbook
from gpubn.results.tables import write_table

Writer = Callable[[Network | Model, PathLike], None]

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".lz4")


def _write_edge_list(network: Network, path: PathLike) -> None:
    write_table(path, network.edge_columns())


def _write_workbook(network: Network, path: PathLike) -> None:
    write_workbook(path, network.edge_columns())


def _write_picture(network: Network, path: PathLike) -> None:
    from gpubn.results.picture import write_picture

    write_picture(network, path)


def _write_report(network: Network, path: PathLike) -> None:
    from gpubn.results.report import write_network_report

    write_network_report(network, path)


def _of_the_graph(write: Callable[[Network, PathLike], None]) -> Writer:
    return lambda result, path: write(result.network if isinstance(result, Model) else result, path)


_GRAPH_WRITERS = {
    ".tsv": _write_edge_list,
    ".csv": _write_edge_list,
    ".dot": write_dot,
    ".gv": write_dot,
    ".graphml": write_graphml,
    ".xlsx": _write_workbook,
    ".adjacency.tsv": write_dense_matrix,
    ".adjacency.csv": write_dense_matrix,
    ".mtx": write_sparse_matrix,
    ".png": _write_picture,
    ".svg": _write_picture,
    ".html": _write_report,
}
WRITERS = {suffix: _of_the_graph(write) for suffix, write in _GRAPH_WRITERS.items()}
WRITERS |= {".json": write_json, ".bif": write_bif}


def format_of(path: PathLike, compressed: bool = False) -> str | None:
    """The longest of our suffixes that the name ends in; if `compressed`, perhaps before one such as .gz."""
    name = Path(Path(path).name.lower())
    text = name.stem if compressed and name.suffix in _COMPRESSIONS else name.name
    return max(filter(text.endswith, WRITERS), key=len, default=None)


def writer_for(path: PathLike) -> Writer:
    """Quick, so that a command can fail before its work."""
    if not (suffix := format_of(path)):
        raise InputError(f"Cannot tell which format to give {path}. End its name in one of {', '.join(WRITERS)}.")
    needed = ("igraph", "matplotlib") if _GRAPH_WRITERS.get(suffix) is _write_picture else ()
    if absent := [library for library in needed if not importlib.util.find_spec(library)]:
        raise SetupError(
            f"Drawing {path} needs {' and '.join(absent)}. Install gpubn with its plot extra, or use .html."
        )
    return WRITERS[suffix]
