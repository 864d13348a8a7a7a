"""The benchmarks' tables, made once and kept as .npy files of level codes, shape (variables, observations)."""

import os
import platform
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import standins

import gpubn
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


def _make(name: str) -> np.ndarray:
    """`name` is a stand-in, an expression set (cut into terciles), a discrete table, or NETWORK.bif*ROWS."""
    if name in standins.COMPENDIA or name in standins.EDGE_PROBABILITY:
        return standins.terciles(standins.make(name))
    if ".bif*" in name:
        network, rows = name.split("*")
        data = gpubn.simulate(reference_file("networks", f"{network}.gz"), observations=int(rows)).data
        return encode(load_table(data), "g2", None, 3, 1).codes
    if name.endswith(".discrete"):
        return encode(load_table(reference_file("tables", f"{name}.csv.gz")), "g2", None, 3, 1).codes
    table = load_table(reference_file("expression", f"{name}.tsv.gz"), "rows")
    return np.ascontiguousarray(encode(table, "g2", "quantile", 3, 1).codes)


def codes_file(name: str) -> Path:
    path = CACHE / f"{name.replace('*', '-')}.npy"
    if not path.exists():
        codes = _make(name)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, np.where(codes == 255, np.float16("nan"), codes) if codes.max() == 255 else codes)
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
