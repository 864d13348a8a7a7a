"""The learning time of Bayesian networks from a table in memory: warm, with orientation.

python benchmarks/learning.py SUITE [--only TEXT]
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import numpy as np
from inputs import codes_file, machine, values_file
from timing import Case, print_times

import gpubn
from gpubn.options import GAUSSIAN_TESTS

LOCAL = ("gs", "iamb", "inter-iamb", "mmpc", "si-hiton-pc")
RAMBLE_ON_D5 = dict(zip(LOCAL, (47.3, 50.9, 48.1, 9.7, 10.7), strict=True))  # seconds on one core, reading included
RAMBLE_ON_DREAM5 = 120.7

SUITES = {
    "cpu": [
        *(Case("D5", algorithm, seconds / 20) for algorithm, seconds in RAMBLE_ON_D5.items()),
        Case("dream5_saureus.discrete", "pc-stable", RAMBLE_ON_DREAM5 / 20),
        *(Case(data, "pc-stable") for data in ("dream5_saureus", "bsubtilis", "D5")),
        Case("link.bif*20000", "pc-stable", max_conditioning=3),
        *(Case("D1", algorithm) for algorithm in (*LOCAL, "hc", "mmhc")),
        *(Case(data, "hc") for data in ("andes.bif*5000", "pigs.bif*5000")),
        Case("alarm.table", "hc", resamples=100),
    ],
    "cuda": [
        *(Case(data, "pc-stable", 0.3) for data in ("dream5_saureus", "bsubtilis", "D5")),
        Case("link.bif*20000", "pc-stable", 0.3, max_conditioning=3),
        *(Case("D1", algorithm, 0.4) for algorithm in LOCAL),
        Case("D1", "pc-stable", 15),
        Case("bsubtilis", "pc-stable", 60, resamples=100),
        *(Case("D1", algorithm, 30) for algorithm in ("hc", "mmhc")),
        *(Case(data, algorithm, target) for data, target in (("D3", 10), ("S3", 15)) for algorithm in LOCAL),
    ],
    "gaussian-cpu": [
        Case("nci60", "pc-stable, fisher-z", 0.5),
        *(Case(data, "pc-stable, fisher-z") for data in ("mcc", "dream5_saureus")),
        *(Case("D5", f"{algorithm}, cor") for algorithm in LOCAL[:3]),
        *(Case("D5:600x805", f"{algorithm}, cor") for algorithm in LOCAL[3:]),
        Case("D5", "si-hiton-pc, cor"),
        Case("yeast_gasch:1500x173", "pc-stable, cor"),
        *(Case("D5", f"mmpc, {test}") for test in ("x2", "g2-adf")),
    ],
    "gaussian-cuda": [
        Case("dream5_saureus", "pc-stable, fisher-z", 0.06),
        *(Case("D2", f"{name}, cor", 10) for name in LOCAL),
    ],
}


def input_file(case: Case) -> Path:
    return (values_file if case.label.endswith(GAUSSIAN_TESTS) else codes_file)(case.data)


def prepare(case: Case, device: str, threads: int | None) -> tuple[functools.partial[Any], int]:
    table, (algorithm, _, test) = np.load(input_file(case)).T, case.label.partition(", ")
    options: dict[str, Any] = {"algorithm": algorithm, "max_conditioning": case.max_conditioning, "test": test or "g2"}
    options |= {"keep_copies": True, "device": device, "threads": threads, "quiet": True}
    # Which kernels a GPU compiles depends on the depth of the search, so it warms up on the whole table.
    gpubn.learn(table if device == "cuda" else table[:2000, :100], **options)
    return functools.partial(gpubn.learn, table, resamples=case.resamples, **options), table.nbytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--only", default="", help="just the cases whose input or learner contains this")
    arguments = parser.parse_args()
    chosen = "cuda" if arguments.suite.endswith("cuda") else "cpu"
    print(machine())
    print_times(SUITES[arguments.suite], arguments.only, chosen, input_file, prepare, "edges")
