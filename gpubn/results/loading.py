"""`gpubn.load`: networks and models from their files."""

from pathlib import Path

from gpubn.errors import InputError
from gpubn.files import PathLike
from gpubn.results.bif_files import read_model
from gpubn.results.edge_lists import read_network
from gpubn.results.formats import format_of
from gpubn.results.json_files import read_json
from gpubn.results.model import Model
from gpubn.results.network import Network

_EDGE_LISTS = (".tsv", ".csv", ".xlsx")


def load(path: PathLike) -> Network | Model:
    """Read a `Network` from its .json file or an edge list, or a `Model` from its .json or BIF file.

    Text files may be compressed.
    """
    path = Path(path)
    if (suffix := format_of(path, compressed=True)) == ".json":
        return read_json(path)
    if suffix == ".bif":
        return read_model(path)
    if suffix and suffix not in _EDGE_LISTS:
        raise InputError(f"gpubn does not read {suffix} files such as {path}. Give a .json file, an edge list or BIF.")
    return read_network(path)


def as_network(source: Network | Model | PathLike) -> Network:
    found = source if isinstance(source, Network | Model) else load(source)
    return found.network if isinstance(found, Model) else found


def as_model(source: Network | Model | PathLike) -> Model:
    """A file whose name says nothing is taken for BIF."""
    if not isinstance(source, Network | Model):
        source = load(source) if format_of(source, compressed=True) else read_model(Path(source))
    if isinstance(source, Network):
        raise InputError("This network has no parameters to sample from. Make a model of it with gpubn fit.")
    return source
