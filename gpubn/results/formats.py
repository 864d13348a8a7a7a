"""Networks as files."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpubn.errors import InputError
from gpubn.files import PathLike, write_text
from gpubn.results.network import Edge, Network

DOT_FORMAT_VERSION = 1


def table_text(columns: Mapping[str, Sequence[object]], separator: str = "\t") -> str:
    """The header is a table's version: later formats only add columns, at the end."""

    @functools.cache
    def quoted(name: str) -> str:
        # R takes an unquoted ' for a quote and # for a comment, and readers strip padding.
        plain = name == name.strip() and not any(mark in name for mark in f"{separator}\"'#\r\n")
        return name if plain else '"' + name.replace('"', '""') + '"'

    writers: dict[type, Callable[[Any], str]] = {
        str: quoted,
        bool: lambda flag: str(flag).lower(),
        float: "{:.6g}".format,
    }
    cells = [map(writers.get(type(column[0]), str), column) for column in columns.values() if column]
    return "\n".join(map(separator.join, [list(columns), *zip(*cells, strict=True)])) + "\n"


def _as_table(network: Network, separator: str) -> str:
    return table_text({name: [edge[i] for edge in network.edge_list] for i, name in enumerate(Edge._fields)}, separator)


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
