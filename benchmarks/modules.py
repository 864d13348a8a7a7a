"""The learning time of module networks from a table in memory, warm.

python benchmarks/modules.py cpu|cuda [--only TEXT]
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import numpy as np
from inputs import machine, reference_file, values_file
from timing import Case, print_times

import gpubn

# Those of Srivastava's dissertation: one GaneSH run of three steps, one tree per module, and all genes as candidates.
DISSERTATION = {"runs": 1, "steps": 2, "tree_steps": 2, "burn_in": 1, "sample_steps": 1}


def input_file(case: Case) -> Path:
    return values_file(case.data)


def prepare(case: Case, device: str, threads: int | None) -> tuple[functools.partial[Any], int]:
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
        *(Case(data, "dissertation") for data in ("bsubtilis", "yeast_gasch", "pbmc68k_reduced", "D5", "D1")),
    ],
    "cuda": [Case("bsubtilis", "defaults", 60), Case("D1", "dissertation", 30), Case("D2", "dissertation", 300)],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=SUITES)
    parser.add_argument("--only", default="", help="just the cases whose input or settings contain this")
    arguments = parser.parse_args()
    print(machine())
    print_times(SUITES[arguments.device], arguments.only, arguments.device, input_file, prepare, "modules")
