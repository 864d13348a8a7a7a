"""Reading edge lists: our own, and those of other programs."""

import csv
import io
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import get_args

from gpubn.errors import InputError
from gpubn.results.network import MEASURES, Edge, Kind, Network
from gpubn.tables.cells import MISSING_MARKERS, WORD, Vocabulary, decode, head_of, read_bytes, with_tabs
from gpubn.tables.formats import WORKBOOKS, workbook_as_text
from gpubn.tables.layout import find_layout, is_filler

_ENDS = (("source", "target"), ("from", "to"), ("regulator", "target"), ("parent", "child"))
_FLAGS = {"true": True, "t": True, "yes": True, "1": True, "false": False, "f": False, "no": False, "0": False}
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}


def read_network(path: Path) -> Network:
    """A pair that is listed both ways is one undirected edge. A loop is left out, since no learner can find one."""
    rows = list(_read_rows(path, (), MEASURES))
    arcs = _arcs(edge for edge, _ in rows)
    kept: dict[frozenset[str], tuple[Edge, dict[str, float]]] = {}
    for edge, measures in sorted(rows, key=lambda row: row[0]):
        if edge.source != edge.target:
            kept.setdefault(frozenset(edge[:2]), (edge._replace(directed=edge[1::-1] not in arcs), measures))
    columns = {name: [measures[name] for _, measures in kept.values()] for name in (rows[0][1] if rows else ())}
    names = {name for arc in arcs for name in arc}
    return Network(tuple(names), tuple(edge for edge, _ in kept.values()), measures=columns)


def read_arcs(path: Path, known: Collection[str] = ()) -> set[tuple[str, str]]:
    """An undirected edge gives both. A file needs no header if its first line has a known name."""
    return _arcs(edge for edge, _ in _read_rows(path, known, ()))


def _arcs(edges: Iterator[Edge]) -> set[tuple[str, str]]:
    return {arc for a, b, directed, _ in edges for arc in [(a, b), (b, a)][: 2 - directed]}


def _read_rows(path: Path, known: Collection[str], wanted: Collection[str]) -> Iterator[tuple[Edge, dict[str, float]]]:
    """Each line's edge, and those of the `wanted` measures that the file has."""
    data = with_tabs((workbook_as_text if path.suffix.lower() in WORKBOOKS else read_bytes)(path))
    layout = find_layout(decode(head_of(data), path), str(path))
    header = [cell.lower() for cell in layout.first_row.cells]
    ends = next(([header.index(name) for name in names] for names in _ENDS if set(names) <= set(header)), None)
    first_line = layout.first_row.end_line + 1
    if ends is None and any(cell in known for cell in layout.first_row.cells[:2]):
        ends, header, first_line = [0, 1], [], layout.first_row.first_line + 1
    if ends is None:
        raise InputError(f"{path} needs a header that names the columns source and target (or from and to).")

    numbers = Vocabulary(MISSING_MARKERS, layout.decimal_mark)
    measured = [name for name in header if name in wanted]
    rows = csv.reader(io.StringIO(decode(data, path), newline=""), delimiter=layout.separator, skipinitialspace=True)
    try:
        for row in rows:
            if rows.line_num < first_line or is_filler(row, layout.width):
                continue
            cells = [cell.strip() for cell in row]
            if len(cells) != layout.width or not all(cells[end] for end in ends):
                raise csv.Error(f"expected {layout.width} cells, with a name for both ends")
            named = dict(zip(header, cells, strict=False))
            if (flag := named.get("directed", "true")).lower() not in _FLAGS:
                raise csv.Error(f"directed must be true or false, not {flag!r}")
            measures = {name: numbers.value(named[name]) for name in measured}
            for name in measured:
                if measures[name] >= WORD:
                    raise csv.Error(f"{name} must be a number or NA, not {named[name]!r}")
            kind = _KINDS.get(named.get("kind", "").lower(), "edge")
            yield Edge(cells[ends[0]], cells[ends[1]], _FLAGS[flag.lower()], kind), measures
    except csv.Error as error:
        raise InputError(f"{path}, line {rows.line_num:,}: {error}. Correct that line.") from None
