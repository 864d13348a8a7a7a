"""Files other than plain text. Each comes down to a text table, to Arrow columns, or to an array."""

import csv
import io
import json
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpubn.errors import InputError, SetupError, some, warn
from gpubn.options import Variables
from gpubn.tables.cells import Vocabulary, read_bytes
from gpubn.tables.table import Table
from gpubn.tables.text import interpret

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def unreadable(path: Path, error: Exception) -> InputError:
    if not path.exists():
        return InputError(f"{path} does not exist. Check the name and the folder.")
    return InputError(f"Cannot read {path}: {error}. Check that it is a whole file of the kind its name says.")


def gct_as_text(path: Path) -> bytes:
    """Versions 1.2 and 1.3, without their rows and columns of annotations."""
    lines = [line for line in read_bytes(path).splitlines() if line.strip()]
    sizes = lines[1].split() if len(lines) > 2 else []
    if len(sizes) not in (2, 4) or not lines[0].strip(b'"').startswith(b"#1.") or not all(map(bytes.isdigit, sizes)):
        raise InputError(
            f"{path} does not start as a GCT file does, with #1.2 or #1.3 and then its size. Check it, or name it .tsv."
        )
    n_genes, n_samples, notes_per_gene, notes_per_sample = (*map(int, sizes), 1, 0)[:4]
    rows = [line.split(b"\t", 1 + notes_per_gene) for line in (lines[2], *lines[3 + notes_per_sample :])]
    found = len(rows) - 1, rows[0][-1].rstrip().count(b"\t") + 1
    if found != (n_genes, n_samples):
        raise InputError(
            f"{path} declares {n_genes:,} genes and {n_samples:,} samples, but has {found[0]:,} and {found[1]:,}. "
            "Check that it is whole, or correct its second line."
        )
    return b"\n".join(row[0] + b"\t" + row[-1] for row in rows)


def workbook_as_text(path: Path) -> bytes:
    """The first sheet that has cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            every = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            sheets = [sheet for sheet in every if sheet.height]
            rows = sheets[0].to_python() if sheets else []
    except (CalamineError, OSError) as error:
        raise unreadable(path, error) from None
    if len(sheets) > 1:
        warn(f"{path} has {len(sheets)} sheets with cells; only the first, {sheets[0].name!r}, is read.")
    # A spreadsheet stores the ID 7157 as 7157.0.
    cells = ([int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows)
    csv.writer(text := io.StringIO(), delimiter="\t").writerows(cells)
    return text.getvalue().encode()


def read_parquet(path: Path, variables: Variables | None, missing: Sequence[str]) -> Table:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            columns = file.read()
    except (OSError, pa.ArrowException) as error:
        raise unreadable(path, error) from None
    names = columns.column_names
    if nested := [field.name for field in columns.schema if pa.types.is_nested(field.type)]:
        raise InputError(f"{path} has columns of lists or records: {some(nested)}. Remove them.")
    # pandas stores its index last, and here row labels come first and have no heading.
    about = json.loads((columns.schema.metadata or {}).get(b"pandas", "{}"))
    index = [names.index(name) for name in about.get("index_columns", ()) if name in names]
    others = [column for column in range(len(names)) if column not in index]
    headings = [""] * bool(index) + [names[column] for column in others]
    return interpret(columns.select(index[:1] + others), headings, Vocabulary(missing, "."), variables, str(path))


def read_array(path: Path) -> Any:
    """NumPy's .npy, or SciPy's sparse .npz."""
    from scipy import sparse

    try:
        return (
            sparse.load_npz(path) if path.suffix.lower() == ".npz" else np.load(path, mmap_mode="r", allow_pickle=False)
        )
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise unreadable(path, error) from None


def read_anndata(path: Path) -> Any:
    try:
        import anndata
    except ImportError:
        raise SetupError(f"Reading {path} needs anndata. Install gpubn with its anndata extra.") from None
    try:
        with warnings.catch_warnings(action="ignore"):  # about old layouts, in parts that we do not use
            return anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise unreadable(path, error) from None
