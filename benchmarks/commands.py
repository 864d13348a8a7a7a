"""Whole commands, from process start to exit: the median of three runs.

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
from modules import DISSERTATION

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
    learn = [GPUBN, "learn", "--device", device, "-o", "network.tsv"]
    alarm = [*learn, str(reference_file("tables", "alarm.csv.gz"))]
    genes = [
        *learn,
        str(reference_file("expression", "bsubtilis.tsv.gz")),
        "--variables",
        "rows",
        "--discretize",
        "quantile",
    ]
    link = str(reference_file("networks", "link.bif.gz"))
    script = f"import gpubn; gpubn.learn({alarm[-1]!r}, device={device!r}).edges"
    modules = [
        GPUBN,
        "modules",
        str(reference_file("expression", "bsubtilis.tsv.gz")),
        "--device",
        device,
        "-o",
        "modules",
    ]
    modules += [f"--{name.replace('_', '-')}={value}" for name, value in DISSERTATION.items()]
    cases = [
        ("`gpubn --help`", [GPUBN, "--help"], 0.3),
        ("`learn` on `alarm.csv.gz`, first run ever", alarm, 30),
        ("`learn` on `alarm.csv.gz`", alarm, 2),
        ("the same from a Python script", [sys.executable, "-c", script], ""),
        ("the same under `mpiexec -n 2`", [MPIEXEC, "-n", "2", *alarm], ""),
        ("`learn` on `bsubtilis.tsv.gz`, terciles", genes, ""),
        ("the same under `mpiexec -n 2`", [MPIEXEC, "-n", "2", *genes], ""),
        (
            "`simulate` `link.bif` x 20,000",
            [GPUBN, "simulate", "--network", link, "--observations", "20000", "-o", "link.csv"],
            "",
        ),
        ("`learn` on that file, sets up to 3", [*learn, "link.csv", "--max-conditioning", "3"], ""),
        ("`compare` with the true graph", [GPUBN, "compare", "network.tsv", "link.truth.tsv"], ""),
        ("`modules` on `bsubtilis.tsv.gz`, the dissertation's settings, first run ever", modules, ""),
        ("`modules` on `bsubtilis.tsv.gz`, the dissertation's settings", modules, ""),
    ]
    for label, command, target in cases:
        yield label, f"{seconds(command, folder, cold='first run' in label):.2f}", target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        print_table(("command", "seconds", "target"), rows(parser.parse_args().device, scratch))
