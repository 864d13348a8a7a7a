"""Lists of genes, and of genes with a label, from files or Python objects, matched to a matrix by name."""

import contextlib
import csv
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpubn.arrays import Ints
from gpubn.errors import InputError, some, warn
from gpubn.tables.cells import decode, read_bytes

_HEADING = re.compile(
    r"x|from|source|((gene|variable|node|regulator|tf|target)s?[ _.]?)?(id|name|symbol)?s?", re.IGNORECASE
)


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def read_rows(path: Path, known: Collection[str]) -> list[list[str]]:
    """The cells of each line, less empty lines, comments, and a header (with its title) above the first known name."""
    lines = [line.strip() for line in re.split(r"[\r\n]+", decode(read_bytes(path), path))]
    lines = [line for line in lines if line.strip(",;") and (not line.startswith("#") or line.split()[0] in known)]
    separator = next((mark for mark in "\t;," if sum(mark in line for line in lines) > len(lines) / 2), "\t")
    try:
        rows = [
            [line] if line in known else next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            for line in lines
        ]
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}. It should have a name on each line.") from None
    rows = [
        [cell.strip() for cell in row] if len(row) > 1 or row[0] in known else row[0].split() or row for row in rows
    ]
    # The names are in the column that has the most known ones: R puts row numbers first, and others the module.
    column = max(range(2), key=lambda column: sum(row[column] in known for row in rows if len(row) > column))
    numbered = column == 1 and all(len(row) > 2 for row in rows[1:])
    rows = [row[1:] if numbered else [row[1], row[0]] if column and len(row) > 1 else row for row in rows]
    top = next((i for i, row in enumerate(rows[:5]) if row[0] in known), 0)
    headers = [i for i, row in enumerate(rows[:top]) if _HEADING.fullmatch(row[0])]
    return rows[headers[-1] + 1 :] if headers else rows


def _report_absent(names: Sequence[str], numbers: dict[str, int], what: str) -> None:
    absent = [name for name in dict.fromkeys(names) if name not in numbers]
    if not names:
        raise InputError(f"No {what} are listed. Give one name on each line.")
    if len(absent) == len(set(names)):
        raise InputError(
            f"None of the {what} is among the matrix's usable genes. They start with {some(absent, 3)}; "
            f"the genes, with {some(numbers, 3)}. Use the same kind of name, and check --variables."
        )
    if absent:
        warn(f"{len(absent):,} of the {what} are absent or constant, and are left out: {some(absent, 50)}.")


def select_genes(source: Any, genes: Sequence[str], what: str) -> Ints:
    """The ascending numbers of the genes that a file or an iterable names; all of them for None."""
    if source is None:
        return np.arange(len(genes))
    return np.sort(list_genes(source, genes, what))


def list_genes(source: Any, genes: Sequence[str], what: str) -> Ints:
    """The same in the order of the list."""
    numbers = {name: number for number, name in enumerate(genes)}
    names = [row[0] for row in read_rows(Path(source), numbers)] if _is_path(source) else [str(name) for name in source]
    _report_absent(names, numbers, what)
    return np.array([numbers[name] for name in dict.fromkeys(names) if name in numbers])


def read_pairs(source: Any, known: Collection[str]) -> list[tuple[str, str]]:
    """(name, label) from a file, a DataFrame's first two columns, a mapping or Series, or an iterable of pairs."""
    if _is_path(source):
        rows: Iterable[Sequence[object]] = read_rows(Path(source), known)
    else:
        rows = (
            source.itertuples(index=False)
            if hasattr(source, "columns")
            else source.items()
            if hasattr(source, "items")
            else source
        )
    pairs = []
    for row in rows:
        if isinstance(row, str) or len(row) < 2 or row[1] == "":
            if _is_path(source) and row[0] not in known:
                continue  # a title
            raise InputError(f"{source if _is_path(source) else 'The list'} has no label for {row[0]!r}. Add one.")
        pairs.append((str(row[0]), str(row[1])))
    return pairs


def label_genes(source: Any, genes: Sequence[str], what: str) -> dict[str, Ints]:
    """The genes of each label, by label: in numerical order if all are numbers. The labels -1 and NA mean none."""
    numbers, members = {name: number for number, name in enumerate(genes)}, dict[str, set[int]]()
    pairs = [pair for pair in read_pairs(source, numbers) if pair[1] not in ("-1", "NA", "nan")]
    _report_absent([name for name, _ in pairs], numbers, what)
    for name, label in pairs:
        if name in numbers:
            members.setdefault(label, set()).add(numbers[name])
    order = sorted(members, key=lambda label: (len(label), label) if label.isdecimal() else (np.inf, label))
    return {label: np.array(sorted(members[label])) for label in order}


def _listed_files(source: Any) -> list[Any]:
    """The files that Lemon-Tree's cluster list names, beside it or in the working folder; else the source itself."""
    names = [line.strip() for line in decode(read_bytes(Path(source)), source).splitlines()] if _is_path(source) else []
    for folder in (Path(source).parent, Path()) if any(names) else ():
        paths = [folder / name for name in names if name]
        with contextlib.suppress(OSError):  # such as a line too long to be a name
            if paths[0].is_file():
                return paths
    return [source]


def read_clusterings(sources: Any, genes: Sequence[str]) -> Ints:
    """Shape (runs, genes), with -1 for no cluster."""
    runs = [run for source in ([sources] if _is_path(sources) else sources) for run in _listed_files(source)]
    if not runs:
        raise InputError("clusterings is empty. Give at least one, or leave it out.")
    clusterings = np.full((len(runs), len(genes)), -1, np.int32)
    for row, run in zip(clusterings, runs, strict=True):
        for label, members in enumerate(label_genes(run, genes, "clustered genes").values()):
            row[members] = label
    return clusterings
