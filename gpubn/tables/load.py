"""One entrance for files, DataFrames, arrays, sparse matrices and AnnData."""

import dataclasses
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpubn.errors import InputError, some
from gpubn.options import Header, Variables, check_choice
from gpubn.tables.table import Labels, Table, numbered_names

if TYPE_CHECKING:
    import pandas as pd


def _is(data: object, module: str, kind: str) -> bool:
    """Without importing a library that the caller has not."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], kind))


def load_table(
    data: Any,
    variables: Variables | None = None,
    header: Header | None = None,
    missing: Sequence[str] | None = None,
    n_threads: int = 1,
    layer: str | None = None,
    files_have: Variables | None = None,
) -> Table:
    """Its values may be sparse, until `select_variables`. `files_have` is the default of `variables` for files."""
    check_choice("variables", variables, Variables, optional=True)
    check_choice("header", header, Header, optional=True)
    is_path = isinstance(data, str | os.PathLike)
    if is_path and Path(data).suffix.lower() == ".h5ad":
        from gpubn.tables.formats import read_anndata

        data = read_anndata(Path(data))
    if _is(data, "anndata", "AnnData"):
        return _from_anndata(data, layer)
    if layer is not None:
        raise InputError(
            "--layer chooses a matrix of an AnnData object or .h5ad file, and this is neither. Leave it out."
        )
    if is_path:
        return _from_file(
            Path(data), variables or files_have, header, [missing] if isinstance(missing, str) else missing, n_threads
        )
    if _is(data, "pandas", "DataFrame"):
        return _from_frame(data.T.infer_objects() if variables == "rows" else data)
    return _from_array(data, variables)


def _from_file(
    path: Path, variables: Variables | None, header: Header | None, missing: Sequence[str] | None, n_threads: int
) -> Table:
    from gpubn.tables import formats
    from gpubn.tables.cells import MISSING_MARKERS, arrow_threads, read_bytes
    from gpubn.tables.text import read_text

    suffix, markers = path.suffix.lower(), MISSING_MARKERS if missing is None else missing
    if suffix in (".npy", ".npz"):
        array = formats.read_array(path)
        if variables is None:
            raise InputError(
                f"{path} does not say which way round it lies. Add --variables rows (one gene per row, say) or "
                "--variables columns."
            )
        return _from_array(array, variables)
    with arrow_threads(n_threads):
        if suffix in (".parquet", ".pq"):
            return formats.read_parquet(path, variables, missing or ())
        if ".gct" in (each.lower() for each in path.suffixes[-2:]):
            return read_text(lambda: formats.gct_as_text(path), str(path), variables or "rows", "yes", markers)
        content = formats.workbook_as_text if suffix in formats.WORKBOOKS else read_bytes
        return read_text(lambda: content(path), str(path), variables, header, markers)


def _from_anndata(data: Any, layer: str | None) -> Table:
    """Its variables are always its `var`."""
    layers = [name for name in data.layers if name is not None] + ["raw"] * (data.raw is not None)
    if (layer is not None and layer not in layers) or (layer is None and data.X is None):
        raise InputError(
            f"AnnData has no {f'layer {layer!r}' if layer else 'X'}. --layer may be: {some(layers) or 'none'}."
        )
    is_raw = layer == "raw" and layer not in data.layers
    matrix = data.raw.X if is_raw else data.X if layer is None else data.layers[layer]
    table = _from_array(matrix.to_memory() if hasattr(matrix, "to_memory") else matrix, None)
    names = (data.raw if is_raw else data).var_names
    return dataclasses.replace(table, names=[*map(str, names)], observations=[*map(str, data.obs_names)])


def _from_array(data: Any, variables: Variables | None) -> Table:
    is_sparse = _is(data, "scipy.sparse", "sparray") or _is(data, "scipy.sparse", "spmatrix")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64 if data.dtype.kind in "biuf" else object), np.nan)
    try:
        array: Any = data if is_sparse else np.asarray(data)
    except ValueError:
        raise InputError("The rows of data differ in length. Give every row the same number of values.") from None
    if array.ndim != 2:
        raise InputError(
            f"data must be a path, a DataFrame or a matrix; got {type(data).__name__} of shape {array.shape}."
        )
    values = array if variables == "rows" else array.T
    names = numbered_names(values.shape[0])
    if values.dtype.kind in "biuf":
        return Table(names, values.tocsr() if is_sparse else values, np.full(len(names), values.dtype.kind == "b"))
    import pandas as pd

    return _from_frame(pd.DataFrame(values.T, columns=names).infer_objects())


def _from_frame(frame: "pd.DataFrame") -> Table:
    import pandas as pd

    names, kinds = [str(name) for name in frame.columns.tolist()], frame.dtypes.tolist()
    observations = () if isinstance(frame.index, pd.RangeIndex) else [str(name) for name in frame.index.tolist()]
    if len(set(kinds)) == 1 and isinstance(kinds[0], np.dtype) and kinds[0].kind in "biuf":
        return Table(names, frame.to_numpy().T, np.full(len(names), kinds[0].kind == "b"), observations)

    values, categorical = np.empty(frame.shape[::-1]), np.zeros(len(names), np.bool_)
    labels: dict[str, Labels] = {}
    for variable, (_, column) in enumerate(frame.items()):
        column = column.infer_objects() if column.dtype == object else column
        if column.dtype.kind in "iuf":
            values[variable] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, found = pd.factorize(column)
            values[variable], categorical[variable] = np.where(codes < 0, np.nan, codes), True
            labels[names[variable]] = dict(enumerate(map(str, found.tolist())))
    return Table(names, values, categorical, observations, labels)
