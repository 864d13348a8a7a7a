"""Small tables of names, such as sample sheets and our own results, as rows of text."""

import csv
import io
from pathlib import Path

from gpubn.errors import InputError
from gpubn.tables.cells import clean, decode, head_of, read_bytes, with_tabs
from gpubn.tables.formats import workbook_as_text
from gpubn.tables.layout import find_layout, is_filler


def read_text_bytes(path: Path) -> bytes:
    return (workbook_as_text if path.suffix.lower() in (".xlsx", ".xls", ".ods") else read_bytes)(path)


def read_cells(path: Path) -> list[list[str]]:
    """The rows from the header on, if there is one, without comments and empty rows. All have the same length."""
    data = with_tabs(read_text_bytes(path))
    layout = find_layout(decode(head_of(data), path), str(path))
    lines = csv.reader(io.StringIO(decode(data, path), newline=""), delimiter=layout.separator, skipinitialspace=True)
    rows = [[*map(clean, layout.first_row.cells)]]
    try:
        for cells in lines:
            if lines.line_num > layout.first_row.end_line and not is_filler(cells, layout.width):
                if len(cells) < layout.width or any(map(str.strip, cells[layout.width :])):
                    raise csv.Error(f"expected {layout.width} cells, found {len(cells)}")
                rows.append([*map(clean, cells[: layout.width])])
    except csv.Error as error:
        raise InputError(f"{path}, line {lines.line_num:,}: {error}. Correct that line.") from None
    return rows
