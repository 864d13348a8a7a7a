"""The benchmarks' tables, made once and kept as .npy files of shape (variables, observations)."""

import functools
import os
import platform
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import standins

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
    """`name` is a stand-in or an expression set; NAME:GENESxOBSERVATIONS takes the first of those."""
    name, _, shape = name.partition(":")
    if name in standins.COMPENDIA or name in standins.EDGE_PROBABILITY:
        values = standins.make(name)
    else:
        values = load_table(reference_file("expression", f"{name}.tsv.gz"), "rows").values
    return np.ascontiguousarray(values[tuple(slice(int(size)) for size in shape.split("x") if size)])


def _codes(name: str) -> np.ndarray:
    """The terciles of those, a table NAME.discrete, or NETWORK.bif*ROWS."""
    network, _, rows = name.partition("*")
    if rows:
        table = load_table(gpubn.simulate(reference_file("networks", f"{network}.gz"), observations=int(rows)).data)
    elif name.endswith(".discrete"):
        table = load_table(reference_file("tables", f"{name}.csv.gz"))
    else:
        table = load_table(_values(name), "rows")
    codes = encode(table, None if rows or name.endswith(".discrete") else "quantile", 3, 1).codes
    return np.where(codes == MISSING, np.float16("nan"), codes) if codes.max() == MISSING else codes


def _cached(make: Callable[[str], np.ndarray], name: str) -> Path:
    path = CACHE / f"{name.replace('*', '-')}{make.__name__}.npy"
    if not path.exists():
        array = make(name)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, array)
    return path


values_file, codes_file = functools.partial(_cached, _values), functools.partial(_cached, _codes)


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
