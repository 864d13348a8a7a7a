"""Rank products and forests at the sizes of the SPRINT paper, from a table in memory, warm.

python benchmarks/selection.py cpu|cuda [--only TEXT]
"""

import argparse
import functools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from inputs import machine
from timing import Case, print_times

import gpubn

CLASSES = ["a"] * 35 + ["b"] * 27
TREES = 8192
SUITES = {
    "cpu": [
        Case("23292", "20 permutations", 20 * 0.25),
        Case("23292", f"{TREES} trees"),
        Case("512000", f"{TREES} trees", 10),
    ],
    "cuda": [Case("23292", "1024 permutations", 5)],
}


def planted(n_genes: int) -> np.ndarray:
    """Samples x genes of noise, in which 200 genes are shifted by one standard deviation in the second class."""
    values = np.random.default_rng(0).normal(8, 1, (len(CLASSES), n_genes))
    values[35:, :200] += np.resize([1, -1], 200)
    return values


def prepare(case: Case, device: str, threads: int | None) -> tuple[functools.partial[Any], int]:
    table, (count, unit) = planted(int(case.data)), case.label.split()
    function = gpubn.random_forest if unit == "trees" else gpubn.rank_product
    call = functools.partial(function, classes=CLASSES, device=device, threads=threads, quiet=True)
    call(table[:, :300], **{unit: 2})
    return functools.partial(call, table, **{unit: int(count)}), table.nbytes


def ranger_seconds() -> float:
    """On the smaller table and one core, with importance by permutation."""
    with tempfile.TemporaryDirectory() as folder:
        frame = pd.DataFrame(planted(23292).T).add_prefix("s").add_prefix("g", axis=0)
        frame.to_csv(Path(folder, "data.tsv"), sep="\t", index_label="gene")
        pd.DataFrame({"observation": frame.columns, "class": CLASSES}).to_csv(Path(folder, "classes.tsv"), sep="\t")
        request = {"peer": "ranger", "data": "data.tsv", "classes": "classes.tsv", "trees": TREES, "cores": 1}
        command = ["Rscript", Path(__file__).resolve().with_name("peers.R"), json.dumps(request)]
        return json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1])["learning"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=SUITES)
    parser.add_argument("--only", default="", help="just the cases whose size or job contains this")
    parser.add_argument("--ranger", action="store_true", help="also time R's ranger, which sets the forest's target")
    given = parser.parse_args()
    cases = SUITES[given.device]
    if given.ranger:
        print(f"ranger takes {(seconds := ranger_seconds()):.3g} s; the target is an eighth of that.")
        cases = [case._replace(target=case.target or seconds / 8) for case in cases]
    print(machine())
    print_times(cases, given.only, given.device, None, prepare, None)
