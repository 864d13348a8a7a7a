"""One entrance for files, DataFrames and arrays."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpubn.errors import InputError
from gpubn.options import Header, Variables, check_choice
from gpubn.tables.table import Table, numbered_names

if TYPE_CHECKING:
    import pandas as pd


def load_table(
    data: Any,
    variables: Variables | None = None,
    header: Header | None = None,
    missing: Sequence[str] | None = None,
    n_threads: int = 1,
) -> Table:
    check_choice("variables", variables, Variables, optional=True)
    check_choice("header", header, Header, optional=True)
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        if path.suffix.lower() == ".npy":
            return _from_npy(path, variables)
        from gpubn.tables.cells import MISSING_MARKERS, arrow_threads
        from gpubn.tables.text import read_text

        markers = MISSING_MARKERS if missing is None else [missing] if isinstance(missing, str) else missing
        with arrow_threads(n_threads):
            return read_text(path, variables, header, markers)
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return _from_frame(data.T.infer_objects() if variables == "rows" else data)
    return _from_array(data, variables)


def _from_npy(path: Path, variables: Variables | None) -> Table:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as an array: {error}. Save a numeric matrix with numpy.save.") from None
    if variables is None:
        raise InputError(
            f"{path} does not say which way round it lies. Add --variables rows (one gene per row, say) or "
            "--variables columns."
        )
    return _from_array(array, variables)


def _from_array(data: Any, variables: Variables | None) -> Table:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64 if data.dtype.kind in "biuf" else object), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The rows of data differ in length. Give every row the same number of values.") from None
    if array.ndim != 2:
        raise InputError(
            f"data must be a path, a DataFrame or a matrix; got {type(data).__name__} of shape {array.shape}."
        )
    values = array if variables == "rows" else array.T
    if values.dtype.kind in "biuf":
        return Table(numbered_names(len(values)), values, np.full(len(values), values.dtype.kind == "b"))
    import pandas as pd

    return _from_frame(pd.DataFrame(values.T, columns=numbered_names(len(values))).infer_objects())


def _from_frame(frame: "pd.DataFrame") -> Table:
    import pandas as pd

    names, kinds = [str(name) for name in frame.columns.tolist()], frame.dtypes.tolist()
    observations = () if isinstance(frame.index, pd.RangeIndex) else [str(name) for name in frame.index.tolist()]
    if len(set(kinds)) == 1 and isinstance(kinds[0], np.dtype) and kinds[0].kind in "biuf":
        return Table(names, frame.to_numpy().T, np.full(len(names), kinds[0].kind == "b"), observations)

    values, categorical = np.empty(frame.shape[::-1]), np.zeros(len(names), np.bool_)
    for variable, (_, column) in enumerate(frame.items()):
        column = column.infer_objects() if column.dtype == object else column
        if column.dtype.kind in "iuf":
            values[variable] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            codes = pd.factorize(column)[0]
            values[variable], categorical[variable] = np.where(codes < 0, np.nan, codes), True
    return Table(names, values, categorical, observations)
