"""Reading edge lists: our own, and those of other programs."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import get_args

from gpubn.errors import InputError
from gpubn.results.network import MEASURES, Edge, Kind, Network
from gpubn.tables.cells import MISSING_MARKERS, WORD, Vocabulary
from gpubn.tables.rows import line_error, read_numbered_rows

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
    rows, decimal_mark = read_numbered_rows(path)
    first_line, numbers = min(rows), Vocabulary(MISSING_MARKERS, decimal_mark)
    header = [cell.lower() for cell in rows[first_line]]
    if ends := next(([header.index(name) for name in names] for names in _ENDS if set(names) <= set(header)), None):
        del rows[first_line]
    elif any(cell in known for cell in rows[first_line][:2]):
        ends, header = [0, 1], []
    else:
        raise InputError(f"{path} needs a header that names the columns source and target (or from and to).")
    measured = [name for name in wanted if name in header]
    for line, cells in rows.items():
        named = dict(zip(header, cells, strict=False))
        flag, measures = named.get("directed", "true"), {name: numbers.value(named[name]) for name in measured}
        if not all(cells[end] for end in ends):
            raise line_error(path, line, "expected a name for both ends")
        if flag.lower() not in _FLAGS:
            raise line_error(path, line, f"directed must be true or false, not {flag!r}")
        if worded := next((name for name in measured if measures[name] >= WORD), None):
            raise line_error(path, line, f"{worded} must be a number or NA, not {named[worded]!r}")
        kind = _KINDS.get(named.get("kind", "").lower(), "edge")
        yield Edge(cells[ends[0]], cells[ends[1]], _FLAGS[flag.lower()], kind), measures
