"""The parts of the matrix that need gpubn, each in a process of its own. They answer in JSON."""

import json
import resource
import sys
import time
import warnings
from pathlib import Path
from typing import Any

from jobs import FUNCTIONS, JOBS

import gpubn

LONGEST_REPEATED = 4.0  # seconds; beyond this, loading the kernels is a small part


def devices() -> dict[str, int]:
    """The ranks to start for each."""
    from gpubn.backends.devices import choose_place
    from gpubn.parallel.ranks import Ranks

    if (place := choose_place("auto", None, Ranks())).kind == "cpu":
        return {"cpu": place.threads}
    import cupy

    return {"cpu": place.threads, "cuda": max(cupy.cuda.runtime.getDeviceCount(), 2)}


def inputs(number: str) -> dict[str, str]:
    from inputs import csv_file, reference_file

    job = JOBS[int(number)]
    try:
        if job.command == "learn":
            return {"data": str(csv_file(job.data, job.options["test"] == "cor"))}
        suffixes = {"data": "tsv.gz"} | ({} if job.command == "modules" else {"classes": "classes.tsv"})
        return {name: str(reference_file("expression", f"{job.data}.{suffix}")) for name, suffix in suffixes.items()}
    except FileNotFoundError:
        return {}


def run(command: str, options: str, *outputs: str) -> dict[str, Any]:
    """As a user's script. The clock stops once that is done; the summary is that of a second, warm call."""
    warnings.simplefilter("ignore", gpubn.GpubnWarning)
    function = getattr(gpubn, FUNCTIONS[command])
    result = function(**json.loads(options))
    for path in outputs:
        result.save(path)
    report = {"ended": time.time(), "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}
    if result.summary["seconds"] < LONGEST_REPEATED:
        result = function(**json.loads(options))
    Path("summary.json").write_text(json.dumps(result.summary))
    return report


if __name__ == "__main__":
    print(json.dumps({"devices": devices, "inputs": inputs, "run": run}[sys.argv[1]](*sys.argv[2:])))
