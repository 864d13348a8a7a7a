"""Parallel efficiency of single-thread CPU ranks: one rank's learning time, over N times that of N ranks.

python benchmarks/scaling.py [--ranks 2 16]
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from commands import GPUBN, MPIEXEC
from inputs import codes_file, machine, print_table

CASES = (("bsubtilis", "pc-stable"), ("D1", "iamb"))
REPEATS = 3  # the best counts, since a slow run of one rank would flatter the others


def learning_seconds(data: str, algorithm: str, n_ranks: int, folder: str) -> float:
    """Reading and discretising are included; loading numba is not."""
    command = [MPIEXEC, "-n", str(n_ranks), GPUBN, "learn", str(codes_file(data)), "--algorithm", algorithm]
    command += ["--variables", "rows", "--keep-copies", "--device", "cpu", "--threads", "1"]
    subprocess.run(
        [*command, "-o", "network.tsv", "--summary", "summary.json"], cwd=folder, check=True, capture_output=True
    )
    summary = json.loads(Path(folder, "summary.json").read_text())
    return summary["seconds"] - summary["phases"]["start device"]["seconds"]


def rows(rank_counts: list[int], folder: str) -> Iterator[list[object]]:
    for data, algorithm in CASES:
        runs = [[learning_seconds(data, algorithm, n, folder) for n in (1, *rank_counts)] for _ in range(REPEATS)]
        alone, *together = (min(times) for times in zip(*runs, strict=True))
        for n_ranks, seconds in zip(rank_counts, together, strict=True):
            yield [data, algorithm, n_ranks, f"{alone:.2f}", f"{seconds:.2f}", f"{alone / seconds / n_ranks:.0%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2])
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        header = "input", "learner", "ranks", "seconds on 1 rank", "seconds", "efficiency"
        print_table(header, rows(parser.parse_args().ranks, scratch))
