"""Parallel efficiency of single-thread CPU ranks: one rank's learning time, over N times that of N ranks.

python benchmarks/scaling.py [--ranks 2 16] [--only TEXT]
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from commands import GPUBN, MPIEXEC
from inputs import codes_file, machine, print_table, values_file
from jobs import DISSERTATION
from matrix import flags_of

LEARN = ["--keep-copies", "-o", "network.tsv"]
MODULES = ["--no-figures", "-o", "modules", *flags_of(DISSERTATION)]
CASES = {
    "bsubtilis, pc-stable": lambda: ["learn", codes_file("bsubtilis"), *LEARN],
    "D1, iamb": lambda: ["learn", codes_file("D1"), "--algorithm=iamb", *LEARN],
    "bsubtilis, modules": lambda: ["modules", values_file("bsubtilis"), *MODULES],
}
REPEATS = 3  # the best counts, since a slow run of one rank would flatter the others


def learning_seconds(arguments: list[object], n_ranks: int, folder: str) -> float:
    """Reading is included; loading numba and the kernels is not."""
    command = [MPIEXEC, "-n", n_ranks, GPUBN, *arguments, "--variables=rows", "--device=cpu", "--threads=1"]
    subprocess.run([*map(str, command), "--summary=summary.json"], cwd=folder, check=True, capture_output=True)
    summary = json.loads(Path(folder, "summary.json").read_text())
    return summary["seconds"] - summary["phases"]["start device"]["seconds"]


def rows(rank_counts: list[int], only: str, folder: str) -> Iterator[list[object]]:
    for name, arguments in (case for case in CASES.items() if only in case[0]):
        runs = [[learning_seconds(arguments(), n, folder) for n in (1, *rank_counts)] for _ in range(REPEATS)]
        alone, *together = (min(times) for times in zip(*runs, strict=True))
        for n_ranks, seconds in zip(rank_counts, together, strict=True):
            yield [name, n_ranks, f"{alone:.2f}", f"{seconds:.2f}", f"{alone / seconds / n_ranks:.0%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2])
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        header = "job", "ranks", "seconds on 1 rank", "seconds", "efficiency"
        print_table(header, rows(given.ranks, given.only, scratch))
