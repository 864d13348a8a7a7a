"""Small tables of names, such as sample sheets and our own results, as rows of text."""

import csv
import io
from pathlib import Path

from gpubn.errors import InputError
from gpubn.tables.cells import clean, decode, head_of, read_bytes, with_tabs
from gpubn.tables.formats import WORKBOOKS, workbook_as_text
from gpubn.tables.layout import find_layout, is_filler


def read_text_bytes(path: Path) -> bytes:
    return (workbook_as_text if path.suffix.lower() in WORKBOOKS else read_bytes)(path)


def line_error(path: Path, line: int, problem: object) -> InputError:
    return InputError(f"{path}, line {line:,}: {problem}. Correct that line.")


def read_numbered_rows(path: Path) -> tuple[dict[int, list[str]], str]:
    """By line, the rows from the header on, without comments and empty rows; and the decimal mark. Widths are equal."""
    data = with_tabs(read_text_bytes(path))
    layout = find_layout(decode(head_of(data), path), str(path))
    lines = csv.reader(io.StringIO(decode(data, path), newline=""), delimiter=layout.separator, skipinitialspace=True)
    rows = {layout.first_row.end_line: [*map(clean, layout.first_row.cells)]}
    try:
        for cells in lines:
            if lines.line_num > layout.first_row.end_line and not is_filler(cells, layout.width):
                if len(cells) < layout.width or any(map(str.strip, cells[layout.width :])):
                    raise csv.Error(f"expected {layout.width} cells, found {len(cells)}")
                rows[lines.line_num] = [*map(str.strip, cells[: layout.width])]
    except csv.Error as error:
        raise line_error(path, lines.line_num, error) from None
    return rows, layout.decimal_mark


def read_cells(path: Path) -> list[list[str]]:
    return [*read_numbered_rows(path)[0].values()]
