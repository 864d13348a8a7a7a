"""Reading graphs: our own edge lists, those of other programs, and BIF files."""

import csv
import io
from collections.abc import Collection
from pathlib import Path

from gpubn.errors import InputError
from gpubn.results.network import Edge, Network
from gpubn.tables.cells import decode, head_of, read_bytes, with_tabs
from gpubn.tables.layout import find_layout, is_filler

_ENDS = (("source", "target"), ("from", "to"), ("regulator", "target"), ("parent", "child"))
_FLAGS = {"true": True, "t": True, "yes": True, "1": True, "false": False, "f": False, "no": False, "0": False}


def read_network(path: Path) -> Network:
    """A pair that is listed both ways is one undirected edge. A loop is left out, since no learner can find one."""
    if ".bif" in (suffix.lower() for suffix in path.suffixes):
        from gpubn.simulation.bif import read_bif
        from gpubn.simulation.simulate import graph_of

        return graph_of(read_bif(path))
    arcs = read_arcs(path)
    edges = (Edge(a, b, (b, a) not in arcs) for a, b in arcs if a < b or (b, a) not in arcs)
    return Network(tuple({name for arc in arcs for name in arc}), tuple(edges))


def read_arcs(path: Path, known: Collection[str] = ()) -> set[tuple[str, str]]:
    """An undirected edge gives both. A file needs no header if its first line has a known name."""
    data = with_tabs(read_bytes(path))
    layout = find_layout(decode(head_of(data), path), str(path))
    header = [cell.lower() for cell in layout.first_row.cells]
    ends = next(([header.index(name) for name in names] for names in _ENDS if set(names) <= set(header)), None)
    first_line = layout.first_row.end_line + 1
    if ends is None and any(cell in known for cell in layout.first_row.cells[:2]):
        ends, header, first_line = [0, 1], [], layout.first_row.first_line + 1
    if ends is None:
        raise InputError(f"{path} needs a header that names the columns source and target (or from and to).")

    arcs = set()
    rows = csv.reader(io.StringIO(decode(data, path), newline=""), delimiter=layout.separator, skipinitialspace=True)
    try:
        for row in rows:
            if rows.line_num < first_line or is_filler(row, layout.width):
                continue
            cells = [cell.strip() for cell in row]
            if len(cells) != layout.width or not all(cells[end] for end in ends):
                raise csv.Error(f"expected {layout.width} cells, with a name for both ends")
            flag = cells[header.index("directed")] if "directed" in header else "true"
            if flag.lower() not in _FLAGS:
                raise csv.Error(f"directed must be true or false, not {flag!r}")
            source, target = (cells[end] for end in ends)
            arcs |= {(source, target)} if _FLAGS[flag.lower()] else {(source, target), (target, source)}
    except csv.Error as error:
        raise InputError(f"{path}, line {rows.line_num:,}: {error}. Correct that line.") from None
    return arcs
