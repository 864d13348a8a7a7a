"""Results as columns, and those as text files and DataFrames."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpubn.errors import InputError, some, warn
from gpubn.files import PathLike, write_text
from gpubn.tables.layout import NUMBER

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, list[Any]]

SEPARATORS = {".tsv": "\t", ".csv": ","}


def separator_of(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in SEPARATORS:
        raise InputError(f"Cannot tell which format to give {path}. End its name in {' or '.join(SEPARATORS)}.")
    return SEPARATORS[suffix]


def table_text(columns: Mapping[str, Sequence[object]], separator: str = "\t", digits: int = 6) -> str:
    """The header is a table's version: later formats only add columns, at the end."""
    marks = frozenset(f"{separator}\"'#\r\n")  # R takes an unquoted ' for a quote and # for a comment

    @functools.cache
    def quoted(name: str) -> str:
        return name if name == name.strip() and marks.isdisjoint(name) else '"' + name.replace('"', '""') + '"'

    writers: dict[type, Callable[[Any], str]] = {
        str: quoted,
        bool: lambda flag: str(flag).lower(),
        float: lambda number: "NA" if math.isnan(number) else f"{number:.{digits}g}",
    }
    cells = [map(writers.get(type(column[0]), str), column) for column in columns.values() if column]
    return "\n".join(map(separator.join, [[*map(quoted, columns)], *zip(*cells, strict=True)])) + "\n"


def warn_of_formulas(names: Iterable[str], path: PathLike) -> None:
    """Quotes do not stop a spreadsheet, and a prefix would change the name for every other reader."""
    marked = (name for name in names if len(name) > 1 and name[0] in "=+-@")
    if formulas := [name for name in marked if not NUMBER.fullmatch(name)]:
        warn(f"A spreadsheet would take {some(formulas, 3)} in {path} for a formula. Import the names there as text.")


def write_table(path: PathLike, columns: Mapping[str, Sequence[object]], digits: int = 6) -> None:
    write_text(path, table_text(columns, separator_of(path), digits))
    names = (column for column in columns.values() if column and isinstance(column[0], str))
    warn_of_formulas(dict.fromkeys(map(str, itertools.chain(*names))), path)


def as_frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)
