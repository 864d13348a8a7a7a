"""What this machine can do, tried rather than assumed."""

import importlib.util
import platform
import shutil
import subprocess
import sys
from typing import Literal, NamedTuple

import numpy as np

from gpubn import __version__
from gpubn.backends.devices import INSTALL_CUPY, Place, choose_place, open_test
from gpubn.constraint.learners import learn_graph
from gpubn.constraint.tester import Tester
from gpubn.parallel.job import Job
from gpubn.parallel.ranks import Ranks
from gpubn.summary import library_versions


class Finding(NamedTuple):
    status: Literal["ok", "missing", "FAILED"]  # "missing" parts are optional
    subject: str
    detail: str
    remedy: str = ""


def diagnose(ranks: Ranks) -> list[Finding]:
    """Collective."""
    versions = ", ".join(map(" ".join, library_versions().items()))
    findings = [Finding("ok", "gpubn", f"{__version__} on Python {platform.python_version()}, {versions}")]
    cpu, best = choose_place("cpu", None, ranks), choose_place("auto", None, ranks)
    findings += [*_cuda_stack(best), _mpi(ranks)]
    for place in [cpu, best] if best.kind == "cuda" else [cpu]:
        fault = _self_test(place, Ranks())
        detail = f"{platform.node()}: {place.name}, self-test {fault or 'passed'}"
        remedy = "Reinstall gpubn in a fresh environment; if that fails too, report this output." if fault else ""
        findings += ranks.from_each(Finding("FAILED" if fault else "ok", f"rank {ranks.rank}", detail, remedy))
    if ranks.size > 1 and not any(finding.status == "FAILED" for finding in findings):
        fault = _self_test(best, ranks)
        findings.append(Finding("FAILED" if fault else "ok", "all ranks", f"self-test {fault or 'passed'}"))
    return findings


def _self_test(place: Place, ranks: Ranks) -> str:
    """Learn A -> C <- B from a table in which A and B are exactly independent. Returns what went wrong, if anything."""
    a, b = np.indices((3, 3, 40), np.uint8)[:2].reshape(2, -1)
    try:
        with open_test(place, "g2", np.stack([a, b, np.maximum(a, b)]), np.full(3, 3), 0.05) as backend:
            found = {tuple(sorted(learn_graph(Tester(backend, Job(ranks)), name)[0])) for name in ("pc-stable", "iamb")}
    except Exception as error:
        if ranks.size > 1:
            raise
        return f"failed: {type(error).__name__}: {error}"
    return "" if found == {((0, 2, True), (1, 2, True))} else f"gave the wrong graph: {found}"


def _output_of(*command: str) -> tuple[bool, str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return done.returncode == 0, (done.stdout if done.returncode == 0 else done.stderr or done.stdout).strip()


def _cuda_stack(place: Place) -> list[Finding]:
    if place.kind == "cuda":
        from gpubn.backends.cuda.device import versions

        found = versions()
        labels = {"driver": f"for CUDA {found['cuda_driver']}", "CuPy": found["cupy"], "NVRTC": found["nvrtc"]}
        return [Finding("ok", subject, detail) for subject, detail in labels.items()]
    has_driver, cards = _output_of("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    driver = Finding("ok", "driver", "; ".join(cards.splitlines()))
    if not has_driver:
        remedy = "For a GPU, run on a node that has one (srun --gpus 1), and give Apptainer --nv."
        driver = Finding("missing", "driver", "nvidia-smi finds no NVIDIA GPU", remedy)
    if importlib.util.find_spec("cupy") is None:
        return [
            driver,
            Finding("missing", "CuPy", "not installed, so jobs run on the CPU", f"For a GPU, {INSTALL_CUPY}."),
        ]
    remedy = f"Check CUDA_VISIBLE_DEVICES, and {INSTALL_CUPY}; the extra brings NVRTC."
    return [
        driver,
        Finding("FAILED" if has_driver else "missing", "CuPy", f"jobs run on the CPU, {place.reason}", remedy),
    ]


def _mpi(ranks: Ranks) -> Finding:
    if ranks.size > 1:
        from gpubn.parallel.mpi import library

        return Finding(
            "ok", "MPI", f"{library()}, {ranks.size} ranks on {len(set(ranks.from_each(platform.node())))} node(s)"
        )
    if importlib.util.find_spec("mpi4py") is None:
        return Finding(
            "missing", "MPI", "mpi4py is not installed", "For several ranks, install gpubn with its mpi extra."
        )
    # In a process of its own and without starting MPI, since either can abort.
    probe = "import mpi4py; mpi4py.rc.initialize = False; from gpubn.parallel.mpi import library; print(library())"
    loads, output = _output_of(sys.executable, "-P", "-c", probe)
    if not loads:
        remedy = "Load your cluster's MPI module, or install MPICH or Open MPI."
        return Finding("missing", "MPI", "mpi4py finds no MPI library", remedy)
    launcher = shutil.which("mpiexec") or shutil.which("srun") or "none on the PATH"
    return Finding("ok", "MPI", f"{output.splitlines()[-1]}; launcher: {launcher}. Try `mpiexec -n 2 gpubn doctor`.")
