"""Learning time from a table in memory: warm, orientation included, the median of a few runs.

python benchmarks/learning.py cpu|cuda|untuned [--device cuda] [--only TEXT]
"""

import argparse
import multiprocessing
import resource
import statistics
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from inputs import codes_file, machine, print_table

import gpubn

LOCAL = ("gs", "iamb", "inter-iamb", "mmpc", "si-hiton-pc")
RAMBLE_ON_D5 = dict(zip(LOCAL, (47.3, 50.9, 48.1, 9.7, 10.7), strict=True))  # seconds on one core, reading included
RAMBLE_ON_DREAM5 = 120.7
ENOUGH_SECONDS = 8.0


class Case(NamedTuple):
    data: str
    algorithm: str
    target: float | None = None
    max_conditioning: int | None = None


SUITES = {
    "cpu": [
        *(Case("D5", algorithm, seconds / 20) for algorithm, seconds in RAMBLE_ON_D5.items()),
        Case("dream5_saureus.discrete", "pc-stable", RAMBLE_ON_DREAM5 / 20),
        *(Case(data, "pc-stable") for data in ("dream5_saureus", "bsubtilis", "D5")),
        Case("link.bif*20000", "pc-stable", max_conditioning=3),
        *(Case("D1", algorithm) for algorithm in LOCAL),
    ],
    "cuda": [
        *(Case(data, "pc-stable", 0.3) for data in ("dream5_saureus", "bsubtilis", "D5")),
        Case("link.bif*20000", "pc-stable", 0.3, max_conditioning=3),
        *(Case("D1", algorithm, 0.4) for algorithm in LOCAL),
        Case("D1", "pc-stable", 15),
        *(Case(data, algorithm, target) for data, target in (("D3", 10), ("S3", 15)) for algorithm in LOCAL),
    ],
    "untuned": [
        Case(data, algorithm)
        for data in (
            "ecoli_precise",
            "pbmc68k_reduced",
            "yeast_gasch",
            "pigs.bif*5000",
            "munin.bif*5000",
            "alarm.bif*2000000",
        )
        for algorithm in ("pc-stable", "iamb", "mmpc")
    ],
}


def measure(case: Case, device: str, threads: int | None) -> tuple[float, dict[str, Any], float]:
    """Seconds, the summary, and peak memory beyond the input in GB. The last needs a fresh process."""
    warnings.simplefilter("ignore", gpubn.GpubnWarning)
    table = np.load(codes_file(case.data)).T
    options: dict[str, Any] = {"algorithm": case.algorithm, "max_conditioning": case.max_conditioning, "test": "g2"}
    options |= {"keep_copies": True, "device": device, "threads": threads, "quiet": True}
    # Which kernels a GPU compiles depends on the depth of the search, so it warms up on the whole table.
    gpubn.learn(table if device == "cuda" else table[:2000, :100], **options)
    times: list[float] = []
    while len(times) < 5 and sum(times) < ENOUGH_SECONDS:
        began = time.perf_counter()
        network = gpubn.learn(table, **options)
        times.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return statistics.median(times), network.summary, (peak - table.nbytes) / 1e9


def rows(cases: list[Case], device: str, threads: int | None) -> Iterator[list[object]]:
    # Peak memory is inherited by children, so even the inputs are made in processes of their own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in cases:
            try:
                pool.submit(codes_file, case.data).result()
            except FileNotFoundError as error:
                yield [case.data, "", case.algorithm, f"skipped: {error}"]
                continue
            seconds, summary, memory = pool.submit(measure, case, device, threads).result()
            shape = f"{summary['data']['variables']:,} x {summary['data']['observations']:,}"
            verdict = f"{case.target:.3g}: {'met' if seconds <= case.target else 'MISSED'}" if case.target else ""
            counts = f"{summary['tests']:.2g}", f"{summary['edges']:,}"
            yield [
                case.data.replace("*", " x "),
                shape,
                case.algorithm,
                f"{seconds:.3g}",
                verdict,
                *counts,
                f"{memory:.2f}",
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="for the untuned suite")
    parser.add_argument("--only", default="", help="just the cases whose input or learner contains this")
    arguments = parser.parse_args()
    chosen_device = arguments.device or ("cuda" if arguments.suite == "cuda" else "cpu")
    print(f"{machine()}; {'one thread' if chosen_device == 'cpu' else 'one GPU'}")
    chosen = [case for case in SUITES[arguments.suite] if arguments.only in f"{case.data} {case.algorithm}"]
    header = "input", "variables x rows", "learner", "seconds", "target", "tests", "edges", "memory, GB"
    print_table(header, rows(chosen, chosen_device, 1 if chosen_device == "cpu" else None))
