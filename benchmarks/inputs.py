"""The benchmarks' tables, made once and kept as .npy files of shape (variables, observations)."""

import functools
import os
import platform
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import standins
from pyarrow import csv

import gpubn
from gpubn.arrays import MISSING
from gpubn.parallel.ranks import usable_cores
from gpubn.tables.levels import encode
from gpubn.tables.load import load_table

SHARED = Path(os.environ.get("GPUBN_SHARED", Path(__file__).resolve().parents[2] / "shared"))
CACHE = Path(os.environ.get("GPUBN_BENCHMARK_CACHE", Path(tempfile.gettempdir(), "gpubn-benchmarks")))


def reference_file(*parts: str) -> Path:
    path = SHARED.joinpath("data", *parts)
    if not path.exists():
        raise FileNotFoundError(f"{path} is absent; set GPUBN_SHARED to the folder of reference data")
    return path


def _values(name: str) -> np.ndarray:
    """`name` is a stand-in (NAME@SEED for another seed) or an expression set; NAME:GENESxROWS takes a part."""
    name, _, shape = name.partition(":")
    name, _, seed = name.partition("@")
    if name in standins.COMPENDIA or name in standins.EDGE_PROBABILITY:
        values = standins.make(name, int(seed or 0))
    else:
        values = load_table(reference_file("expression", f"{name}.tsv.gz"), "rows").values
    return np.ascontiguousarray(values[tuple(slice(int(size)) for size in shape.split("x") if size)])


def _codes(name: str) -> np.ndarray:
    """The terciles of those, a table NAME.discrete or NAME.table, or NETWORK.bif*ROWS."""
    network, _, rows = name.partition("*")
    is_table = name.endswith((".discrete", ".table"))
    if rows:
        table = load_table(gpubn.simulate(reference_file("networks", f"{network}.gz"), observations=int(rows)).data)
    elif is_table:
        table = load_table(reference_file("tables", f"{name.removesuffix('.table')}.csv.gz"))
    else:
        table = load_table(_values(name), "rows")
    codes = encode(table, None if rows or is_table else "quantile", 3, 1).codes
    return np.where(codes == MISSING, np.float16("nan"), codes) if codes.max() == MISSING else codes


def _cached(make: Callable[[str], np.ndarray], name: str) -> Path:
    path = CACHE / f"{name.replace('*', '-')}{make.__name__}.npy"
    if not path.exists():
        array = make(name)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, array)
    return path


values_file, codes_file = functools.partial(_cached, _values), functools.partial(_cached, _codes)


def csv_file(name: str, gaussian: bool) -> Path:
    """A column per variable, as every peer reads it. Constants are left out, since most peers refuse them."""
    path = CACHE / f"{name.replace('*', '-')}.{'values' if gaussian else 'codes'}.csv"
    if not path.exists():
        table = np.load((values_file if gaussian else codes_file)(name))
        table = table[np.nanmin(table, 1) < np.nanmax(table, 1)]
        table = table if table.dtype == np.uint8 else table.astype(np.float32)
        columns = {f"V{number:05}": pa.array(row, from_pandas=True) for number, row in enumerate(table)}
        csv.write_csv(pa.table(columns), path)
    return path


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    model = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{model}, {len(usable_cores())} cores; Python {platform.python_version()}; gpubn {gpubn.__version__}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, so that a run that is cut short still shows what it measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
