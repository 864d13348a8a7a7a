"""Networks as files."""

import functools
from collections.abc import Callable
from pathlib import Path

from gpubn.errors import InputError
from gpubn.files import PathLike, write_text
from gpubn.results.network import Network
from gpubn.results.tables import table_text

DOT_FORMAT_VERSION = 1


def _as_table(network: Network, separator: str) -> str:
    return table_text(network.edge_columns(), separator)


def _as_dot(network: Network) -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = [f"// gpubn network, format {DOT_FORMAT_VERSION}", "digraph network {"]
    lines += [f"  {quoted(node)};" for node in network.nodes]
    for source, target, directed, kind in network.edge_list:
        style = ", ".join(["dir=none"] * (not directed) + [f"style=dashed, kind={kind}"] * (kind != "edge"))
        style = style and f" [{style}]"
        lines.append(f"  {quoted(source)} -> {quoted(target)}{style};")
    return "\n".join([*lines, "}\n"])


_WRITERS: dict[str, Callable[[Network], str]] = {
    ".tsv": functools.partial(_as_table, separator="\t"),
    ".csv": functools.partial(_as_table, separator=","),
    ".dot": _as_dot,
    ".gv": _as_dot,
}


def writer_for(path: PathLike) -> Callable[[Network], str]:
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(f"Cannot tell which format to give {path}. End its name in one of {', '.join(_WRITERS)}.")
    return _WRITERS[suffix]


def write_network(network: Network, path: PathLike) -> None:
    write_text(path, writer_for(path)(network))
