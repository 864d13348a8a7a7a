"""Finding a text table's separator, header and decimal mark from its first lines."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpubn.errors import InputError

SEPARATORS = "\t;,| "  # on a tie the earlier wins: cells of a TSV may hold commas, but not the reverse
NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII)
_COMMA_NUMBER = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}((,\d{3})+\.\d+|( \d{3})+(\.\d+)?)", re.ASCII)  # leaves no doubt
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+", re.ASCII)
_LINES_TO_JUDGE = 200


class Row(NamedTuple):
    first_line: int  # counted from 0
    end_line: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    width: int
    first_row: Row  # the header, if there is one; padded to `width`
    later_rows: list[Row]
    decimal_mark: str


def is_filler(cells: Sequence[str], width: int) -> bool:
    """An empty row, or a comment. A row of full width may well start with a label such as "#1"."""
    return not any(cell.strip() for cell in cells) or (cells[0].lstrip().startswith("#") and len(cells) != width)


def find_layout(head: str, source: str) -> Layout:
    """`head` is the start of the file, in whole lines."""
    if "\0" in head:
        raise InputError(f"{source} is not UTF-8 text. Save it as CSV or TSV, encoded in UTF-8.")
    lines = list(itertools.islice(io.StringIO(head, newline=""), _LINES_TO_JUDGE))
    separator, rows, width = _best_split(lines)
    if not rows:
        raise InputError(f"{source} is empty. It should hold a header and rows of values, separated by commas or tabs.")
    if width == 1:
        raise InputError(f"{source} has only one column. Separate its cells with commas, semicolons or tabs.")

    top = next((i for i in range(len(rows) - 1) if _starts_table(rows[i], rows[i + 1], width)), len(rows) - 1)
    first, later = rows[top], [row for row in rows[top + 1 :] if len(row.cells) == width]
    cells = [first.cells[0].lstrip("# "), *first.cells[1:]] if first.cells[0].startswith("# ") else first.cells
    if (
        len(cells) == width - 1
    ):  # R leaves out the cell above the row names; other programs end data rows with a separator
        cells = ["", *cells] if any(row.cells[-1] for row in later) else [*cells, ""]
    elif len(cells) == width + 1 and not cells[-1]:
        cells = cells[:-1]
    if len(cells) != width:
        raise InputError(
            f"{source}: line {first.first_line + 1} has {len(cells):,} cells, but most lines have {width:,}. "
            "Give the header a cell for each column, or start the line with # if it is a comment."
        )
    return Layout(separator, width, first._replace(cells=cells), later, _decimal_mark(later, separator, source))


def _split(lines: list[str], separator: str) -> list[Row]:
    reader, rows, line = csv.reader(lines, delimiter=separator), [], 0
    try:
        for cells in reader:
            if any(stripped := [*map(str.strip, cells)]):
                rows.append(Row(line, reader.line_num, stripped))
            line = reader.line_num
    except csv.Error:  # a cell of over 128 KiB: this is not the separator
        return []
    return rows


def _best_split(lines: list[str]) -> tuple[str, list[Row], int]:
    """The separator that gives the most rows of one width, those rows, and that width."""
    best: tuple[str, list[Row], int] = (",", _split(lines, "\0"), 1)
    most_votes = 0.0
    for separator in filter("".join(lines).__contains__, SEPARATORS):
        rows = _split(lines, separator)
        widths = Counter(len(row.cells) for row in rows if not row.cells[0].startswith("#") and len(row.cells) > 1)
        if widths:
            width, votes = max(widths.items(), key=lambda item: (item[1], item[0]))
            # Labels and comments are full of spaces, and R's header is a cell short.
            weighted = (votes + (widths[width - 1] > 0)) * (0.5 if separator == " " else 1)
            if weighted > most_votes:
                best, most_votes = (separator, rows, width), weighted
    return best


def _starts_table(row: Row, following: Row, width: int) -> bool:
    """As opposed to a title or a comment. Spreadsheets pad those with separators, so only filled cells count."""
    n_filled = sum(map(bool, row.cells))
    if row.cells[0].startswith("#"):
        return n_filled == width == len(following.cells) and all(NUMBER.fullmatch(cell) for cell in following.cells[1:])
    if n_filled == width - 1 and width <= 3 and all(following.cells) and len(following.cells) == width:
        return not row.cells[0] or any(NUMBER.fullmatch(cell) for cell in following.cells)
    return n_filled > max(1, sum(map(bool, following.cells)) / 2)


def _decimal_mark(rows: list[Row], separator: str, source: str) -> str:
    cells = ((row, cell) for row in rows for cell in row.cells if "," in cell)
    numbers = [(row, cell) for row, cell in cells if _COMMA_NUMBER.fullmatch(cell) or _THOUSANDS.fullmatch(cell)]
    with_points = (cell for row in rows for cell in row.cells if "." in cell and NUMBER.fullmatch(cell))
    if not numbers or (len(list(itertools.islice(with_points, len(numbers) + 1))) > len(numbers)):
        return "."
    if separator == ";" or not all(_THOUSANDS.fullmatch(cell) for _, cell in numbers):
        return ","
    row, cell = numbers[0]
    raise InputError(
        f"{source}: in {cell!r} on line {row.first_line + 1}, the comma may separate thousands or decimals. "
        "Save the numbers with a decimal point and no thousands separator."
    )
