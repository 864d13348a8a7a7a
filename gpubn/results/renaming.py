"""Names that a format cannot hold: their stand-ins, and the file beside it that lists them."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubn.errors import InputError, warn
from gpubn.files import PathLike, replacing
from gpubn.results.tables import write_table
from gpubn.tables.cells import decode, read_bytes

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Renamed(NamedTuple):
    written: str
    original: str
    level_of: str = ""  # for a level, its variable as written


def fit_for_xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def stand_ins(names: Sequence[str], mend: Callable[[str], str], key: Callable[[str], str] = str) -> list[str]:
    """Names that `mend` leaves alone and whose keys differ. Those that need no mending have first claim."""
    written, taken = [*map(mend, names)], set()
    numbers = itertools.count(2)
    for at in sorted(range(len(names)), key=lambda at: written[at] != names[at]):
        stem = written[at]
        while key(written[at]) in taken:
            written[at] = f"{stem}_{next(numbers)}"
        taken.add(key(written[at]))
    return written


def mapping_path(path: PathLike) -> Path:
    return Path(f"{path}.names.tsv")


def write_with_mapping(path: PathLike, text: str, names: Sequence[Renamed]) -> None:
    """The mapping lists the `names` that changed. If none did, an earlier mapping goes."""
    changed, mapping = [name for name in names if name.written != name.original], mapping_path(path)
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")
        if not changed:
            mapping.unlink(missing_ok=True)
            return
        write_table(mapping, dict(zip(Renamed._fields, zip(*changed, strict=True), strict=True)))
    warn(
        f"{path} cannot hold {len(changed):,} name(s) as they are: {changed[0].original!r} is written as "
        f"{changed[0].written!r}. {mapping} lists them all."
    )


def read_mapping(path: Path) -> dict[tuple[str, str], str]:
    """The originals, by `level_of` and `written`; none if no mapping lies beside `path`."""
    if not (mapping := mapping_path(path)).exists():
        return {}
    rows = csv.reader(io.StringIO(decode(read_bytes(mapping), mapping), newline=""), delimiter="\t")
    try:
        if tuple(next(rows, ()))[:3] != Renamed._fields:
            raise ValueError
        return {(level_of, written): original for written, original, level_of, *_ in filter(None, rows)}
    except (csv.Error, ValueError):
        raise InputError(
            f"{mapping}, line {rows.line_num:,}: expected the columns {', '.join(Renamed._fields)}, parted by tabs. "
            "Restore that file, or remove it to keep the names as written."
        ) from None
