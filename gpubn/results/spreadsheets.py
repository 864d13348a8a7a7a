"""Keeping names as text in spreadsheet programs, which run `=1+1` and turn SEPT2 into a date."""

import datetime
import io
import math

from gpubn.errors import InputError
from gpubn.files import PathLike, replacing
from gpubn.results.tables import Columns

MOST_ROWS = 2**20 - 1


def write_workbook(path: PathLike, columns: Columns) -> None:
    """One sheet, in which every name is a cell of the type text."""
    import xlsxwriter

    if (n_rows := max(map(len, columns.values()))) > MOST_ROWS:
        raise InputError(f"{path} would have {n_rows:,} rows, and a sheet holds {MOST_ROWS:,}. Use .tsv instead.")
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # so that equal tables are equal files
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 16)
        for column, (heading, cells) in enumerate(columns.items()):
            for row, cell in enumerate([heading, *cells]):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif isinstance(cell, str) or math.isinf(cell):
                    sheet.write_string(row, column, str(cell))
                elif not math.isnan(cell):
                    sheet.write_number(row, column, cell)
    with replacing(path) as partial:
        partial.write_bytes(content.getvalue())
