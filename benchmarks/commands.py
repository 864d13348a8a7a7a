"""Start-up: whole commands on small inputs, with and without compiled kernels. The median of three runs.

python benchmarks/commands.py [--device cpu|cuda]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from inputs import machine, print_table, reference_file
from jobs import DISSERTATION
from matrix import flags_of

GPUBN, MPIEXEC = (str(Path(sys.executable).with_name(name)) for name in ("gpubn", "mpiexec"))


def seconds(command: list[str], folder: str, cold: bool = False) -> float:
    times = []
    for _ in range(1 if cold else 4):
        caches = dict.fromkeys(("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"), tempfile.mkdtemp(dir=folder)) if cold else {}
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, env=os.environ | caches, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times[-3:])


def rows(device: str, folder: str) -> Iterator[tuple[str, str, object]]:
    def command(name: str, *data: str) -> list[str]:
        return [GPUBN, name, str(reference_file(*data)), "--device", device]

    alarm = [*command("learn", "tables", "alarm.csv.gz"), "-o", "network.tsv"]
    marks = [*command("learn", "tables", "marks.csv.gz"), "-o", "network.tsv"]
    modules = [*command("modules", "expression", "golub800.tsv.gz"), "-o", "modules", *flags_of(DISSERTATION)]
    cases = [
        ("`gpubn --help`", [GPUBN, "--help"], 0.3),
        ("`learn` on `alarm.csv.gz`, first run ever", alarm, 30),
        ("`learn` on `alarm.csv.gz`", alarm, 2),
        ("Gaussian `learn` on `marks.csv.gz`, first run ever", marks, ""),
        ("`modules` on `golub800.tsv.gz`, first run ever", modules, ""),
    ]
    for label, command, target in cases:
        yield label, f"{seconds(command, folder, cold='first run' in label):.2f}", target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        print_table(("command", "seconds", "target"), rows(parser.parse_args().device, scratch))
