"""Every job through every interface on every device, beside the peers. Writes matrix.tsv, matrix.md and matrix.png.

python benchmarks/matrix.py [--quick] [--only TEXT] [--limit SECONDS] [--output DIR]

A peer that is not installed is left out: `pip install ".[peers]"`, and put Rscript with bnlearn, ranger, randomForest
and jsonlite on the PATH. The quick mode takes the small jobs, on the GPU if there is one, without peers.
"""

import argparse
import contextlib
import csv
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jobs import JOBS, Job

HERE, TOOLS = Path(__file__).resolve().parent, Path(sys.executable).parent
R_PEERS = ("bnlearn", "ranger", "randomForest")
CONVINCING = 12  # a peer is stopped once it has taken this many times our learning time, and 3 seconds
LOADING_SECONDS = 120


class Row(NamedTuple):
    job: str
    shape: str
    runner: str  # an interface or a peer
    device: str
    wall: float | None = None  # from the start of the process
    learning: float | None = None
    gigabytes: float | None = None  # the peak of the largest process
    stopped: bool = False  # so the times are lower bounds
    agreement: float | None = None  # with our first result
    note: str = ""


class Run(NamedTuple):
    wall: float
    gigabytes: float
    report: dict[str, Any]  # its last line of JSON
    stopped: bool
    failure: str


def execute(command: list[object], folder: Path, limit: float | None = None) -> Run:
    """With a limit, the clock starts at the line "loaded"."""
    with (folder / "errors").open("w+") as errors:
        began, report = time.time(), {}
        child = subprocess.Popen(
            [*map(str, command)], cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True, process_group=0
        )
        stop = functools.partial(os.killpg, child.pid, signal.SIGKILL)  # with its workers
        timer = threading.Timer(LOADING_SECONDS if limit else 1e6, stop)
        timer.start()
        for line in child.stdout:
            if limit and line.strip() == "loaded":
                timer.cancel()
                (timer := threading.Timer(limit, stop)).start()
                report = {"learning": limit}
            report = json.loads(line) if line.startswith("{") else report
        timer.cancel()
        _, status, usage = os.wait4(child.pid, 0)
        stopped = bool(limit) and status == signal.SIGKILL and time.time() - began > limit
        errors.seek(0)
        failure = [f"status {status}", *errors.read().strip().splitlines()][-1][:80] if status and not stopped else ""
    return Run(
        report.get("ended", time.time()) - began, report.get("peak", usage.ru_maxrss) / 1e6, report, stopped, failure
    )


def helper(*arguments: object) -> Any:
    done = subprocess.run(
        [sys.executable, HERE / "runner.py", *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def flags_of(options: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()]


def result_of(job: Job, folder: Path) -> set[object]:
    """The adjacent pairs; the 50 genes with most Gini importance; or the lines of the main table."""
    path = folder / job.outputs[0]
    path = path / ("importance.tsv" if job.command == "forest" else "regulators.tsv") if path.is_dir() else path
    with path.open(newline="") as file:
        rows = [*csv.reader(file, delimiter="\t")][1:]
    if job.command == "forest":
        return {row[0] for row in sorted(rows, key=lambda row: -float(row[1]))[:50]}
    return {frozenset(row[:2]) if job.command == "learn" else tuple(row) for row in rows}


def agreement(ours: set[object], theirs: set[object]) -> float:
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def our_commands(job: Job, given: dict[str, Any], device: str, n_ranks: int) -> dict[str, list[object]]:
    options = job.options | given | {"device": device, "quiet": True}
    script = [sys.executable, HERE / "runner.py", "run", job.command, json.dumps(options), *job.outputs]
    data = options.pop("data")
    command = [TOOLS / "gpubn", job.command, data, *flags_of(options), "--summary=summary.json"]
    command += [f"--output={path}" for path in job.outputs]
    return {
        "command": command,
        "python": script,
        "mpiexec": [shutil.which("mpiexec", path=TOOLS) or "mpiexec", "-n", n_ranks, *command],
    }


def measure(job: Job, ranks: dict[str, int], limit: float, folder: Path, compiled: set[object]) -> Iterator[Row]:
    if not (given := helper("inputs", JOBS.index(job))):
        yield Row(job.name, "", "command", "", note="the reference data is absent")
        return
    ours, summary, learning = None, {}, 0.0
    for device, n_ranks in {"cpu": ranks.get("cpu", 1)}.items() if job.command == "forest" else ranks.items():
        commands = our_commands(job, given, device, n_ranks)
        # Which kernels a GPU compiles depends on the data.
        kernels = job.name if device == "cuda" else (job.command, job.options.get("test"), job.options.get("method"))
        if kernels not in compiled:
            execute(commands["command"], folder)
            compiled.add(kernels)
        for interface, command in commands.items():
            if (run := execute(command, folder)).failure:
                yield Row(job.name, "", interface, device, note=run.failure)
                continue
            summary, found = json.loads((folder / "summary.json").read_text()), result_of(job, folder)
            ours, shape = found if ours is None else ours, "{variables:,} x {observations:,}".format(**summary["data"])
            seconds = summary["seconds"] - summary["phases"]["read"]["seconds"]
            learning = seconds if interface == "python" and device == "cpu" else learning
            yield Row(
                job.name, shape, interface, device, run.wall, seconds, run.gigabytes, False, agreement(ours, found)
            )
    for peer in job.peers if limit and learning else ():
        script = ["Rscript", HERE / "peers.R"] if peer in R_PEERS else [sys.executable, HERE / "peers.py"]
        if shutil.which(script[0]):
            request = json.dumps(summary["settings"] | given | {"peer": peer, "cores": ranks["cpu"]})
            run = execute([*script, request], folder, min(CONVINCING * learning + 3, limit))
            same = (
                None
                if run.failure or run.stopped
                else agreement(ours, result_of(job._replace(outputs=("peer.tsv",)), folder))
            )
            times = (None, None, None) if run.failure else (run.wall, run.report.get("learning"), run.gigabytes)
            yield Row(job.name, shape, peer, "cpu", *times, run.stopped, same, run.failure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", default="", help="just the jobs whose name contains this")
    parser.add_argument(
        "--limit", type=float, default=30, help="the most seconds that a peer may learn; 0 for no peers"
    )
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"))
    given = parser.parse_args()
    ranks, compiled = helper("devices"), set[object]()
    ranks = dict([ranks.popitem()]) if given.quick else ranks
    given.output.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        table = csv.writer(stack.enter_context((given.output / "matrix.tsv").open("w", 1, newline="")), delimiter="\t")
        table.writerow(Row._fields)
        for job in (job for job in JOBS if given.only in job.name and (job.quick or not given.quick)):
            for row in measure(job, ranks, 0 if given.quick else given.limit, folder, compiled):
                table.writerow(cells := [float(f"{cell:.3g}") if isinstance(cell, float) else cell for cell in row])
                print(*cells, sep="\t", flush=True)
    subprocess.run([sys.executable, HERE / "chart.py", given.output], check=True)


if __name__ == "__main__":
    main()
