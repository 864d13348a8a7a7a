"""Adjacency matrices. Row i has a 1 in column j for an arc from i to j; an undirected edge gives both."""

from gpubn.files import PathLike, replacing
from gpubn.results.network import Network
from gpubn.results.renaming import Renamed, write_with_mapping
from gpubn.results.tables import separator_of, table_text, warn_of_formulas

FORMAT_VERSION = 1


def _targets(network: Network) -> list[list[int]]:
    number = {name: i for i, name in enumerate(network.nodes)}
    targets: list[list[int]] = [[] for _ in number]
    for source, target, directed, _ in network.edge_list:
        targets[number[source]].append(number[target])
        if not directed:
            targets[number[target]].append(number[source])
    return targets


def write_sparse_matrix(network: Network, path: PathLike) -> None:
    """Matrix Market numbers its rows from 1, so the names go into the mapping."""
    cells = [f"{row + 1} {column + 1} 1" for row, columns in enumerate(_targets(network)) for column in sorted(columns)]
    head = "%%MatrixMarket matrix coordinate integer general", f"% gpubn network, format {FORMAT_VERSION}"
    text = "\n".join([*head, f"{len(network.nodes)} {len(network.nodes)} {len(cells)}", *cells]) + "\n"
    write_with_mapping(path, text, [Renamed(str(row), name) for row, name in enumerate(network.nodes, 1)])


def write_dense_matrix(network: Network, path: PathLike) -> None:
    """A row at a time, since 20,000 nodes make 800 MB."""
    separator = separator_of(path)
    labels = [table_text({name: ()}, separator)[:-1].encode() for name in network.nodes]
    zeros = f"{separator}0".encode() * len(labels) + b"\n"
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(separator.encode().join([b"", *labels]) + b"\n")
        for label, columns in zip(labels, _targets(network), strict=True):
            row = bytearray(zeros)
            for column in columns:
                row[2 * column + 1] = ord("1")
            file.write(label + row)
    warn_of_formulas(network.nodes, path)
