"""The learning time of module networks from a table in memory, warm.

python benchmarks/modules.py cpu|cuda [--only TEXT]
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import numpy as np
import standins
from inputs import machine, reference_file, values_file
from jobs import DISSERTATION
from timing import Case, print_times

import gpubn


def input_file(case: Case) -> Path:
    return Path() if case.label.startswith("segal") else values_file(case.data)


def planted_segal(**options: Any) -> functools.partial[Any]:
    """At the largest size of Liu et al. (2005)."""
    values, _, regulators = standins.planted_modules(8880, 296, 200, 500)
    options |= {"method": "segal", "n_modules": 296, "regulators": [f"V{gene + 1}" for gene in regulators]}
    return functools.partial(gpubn.learn_modules, values.T, quiet=True, **options)


def prepare(case: Case, device: str, threads: int | None) -> tuple[functools.partial[Any], int]:
    if case.label.startswith("segal"):
        call = planted_segal(device=device, threads=threads if case.label == "segal" else None)
        call(genes=[f"V{gene + 1}" for gene in range(600)], max_rounds=1)
        return call, 0
    table, options = np.load(values_file(case.data)).T, dict[str, Any](device=device, threads=threads, quiet=True)
    gpubn.learn_modules(table[:40, :200], min_size=2, **options, **DISSERTATION)
    if case.label == "defaults":
        path = reference_file("expression", f"{case.data}.tsv.gz")
        options["regulators"] = reference_file("expression", f"{case.data}.regulators.txt")
        return functools.partial(gpubn.learn_modules, path, **options), 0
    return functools.partial(gpubn.learn_modules, table, **options, **DISSERTATION), table.nbytes


SUITES = {
    "cpu": [
        Case("bsubtilis:1000x125", "dissertation", 1.4),
        Case("planted", "segal, all cores", 120),
        *(Case(data, "dissertation") for data in ("bsubtilis", "yeast_gasch", "pbmc68k_reduced", "D5", "D1")),
    ],
    "cuda": [
        Case("bsubtilis", "defaults", 60),
        Case("D1", "dissertation", 30),
        Case("D2", "dissertation", 300),
        Case("planted", "segal", 20),
    ],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=SUITES)
    parser.add_argument("--only", default="", help="just the cases whose input or settings contain this")
    arguments = parser.parse_args()
    print(machine())
    print_times(SUITES[arguments.device], arguments.only, arguments.device, input_file, prepare, "modules")
