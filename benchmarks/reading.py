"""Reading a text matrix and cutting it into terciles, on all cores; and how time and memory grow with the rows.

python benchmarks/reading.py
"""

import functools
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import standins
from inputs import CACHE, machine, values_file
from timing import Case, print_times

import gpubn
from gpubn.parallel.ranks import usable_cores
from gpubn.tables.levels import encode
from gpubn.tables.load import load_table


def text_file(case: Case) -> Path:
    path = CACHE / f"{case.data}.tsv"
    if not path.exists():
        values = np.load(values_file(case.data))
        with path.open("w") as file:
            print("gene", *(f"s{column}" for column in range(values.shape[1])), sep="\t", file=file)
            for number, row in enumerate(values.tolist()):
                print(f"g{number}", "\t".join(map("{:.5g}".format, row)), sep="\t", file=file)
    return path


def read(path: Path) -> SimpleNamespace:
    codes, levels, _ = encode(
        load_table(path, "rows", n_threads=len(usable_cores())), "quantile", 3, len(usable_cores())
    )
    shape = dict(zip(("variables", "observations"), codes.shape, strict=True))
    return SimpleNamespace(summary={"data": shape, "tests": 0, "levels": levels.max()})


def prepare_reading(case: Case, device: str, threads: int | None) -> tuple[functools.partial[Any], int]:
    return functools.partial(read, text_file(case)), 0


def rows_file(case: Case) -> Path:
    path = CACHE / f"rows-{case.data}.npy"
    if not path.exists():
        np.save(path, standins.linear_gaussian(100, int(case.data), 0.02))
    return path


def prepare_rows(case: Case, device: str, threads: int | None) -> tuple[functools.partial[Any], int]:
    """Only marginal tests, so that their number does not depend on the rows."""
    table = np.load(rows_file(case)).T
    options = {"discretize": "quantile"} if case.label == "g2" else {}
    call = functools.partial(gpubn.learn, max_conditioning=0, device=device, threads=threads, quiet=True, **options)
    call(table[:100])
    return functools.partial(call, table), table.nbytes


if __name__ == "__main__":
    print(machine())
    print_times([Case("D1", "read and cut, all cores", 2)], "", "cpu", text_file, prepare_reading, "levels")
    growing = [Case(str(rows), test) for test in ("g2", "cor") for rows in (100_000, 1_000_000)]
    print_times(growing, "", "cpu", rows_file, prepare_rows, "edges")
