"""Every file, picture and report of a network of 20,000 nodes and 50,000 edges.

python benchmarks/exports.py

Each is timed once, in a new process, so the time includes importing the libraries that its format needs.
"""

import functools
import multiprocessing
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from inputs import machine, print_table

import gpubn
from gpubn.results.formats import WRITERS

N_NODES, N_EDGES = 20_000, 50_000
TARGET_SECONDS = 5


def random_model() -> gpubn.Model:
    """Three levels, and up to five parents."""
    return gpubn.simulate(nodes=N_NODES, mean_parents=N_EDGES / N_NODES, max_parents=5, observations=1).model


def with_hubs() -> gpubn.Network:
    """Regulators are drawn by a power law. A third of the edges are undirected, and all have measures."""
    rng, names = np.random.default_rng(0), [f"gene{number}" for number in range(N_NODES)]
    targets = rng.integers(1, N_NODES, 2 * N_EDGES)
    sources = (targets * rng.random(len(targets)) ** 3).astype(int)
    pairs = list(dict.fromkeys(zip(sources.tolist(), targets.tolist(), strict=True)))[:N_EDGES]
    edges = (gpubn.Edge(names[a], names[b], number % 3 > 0) for number, (a, b) in enumerate(pairs))
    measures = {name: rng.uniform(0.5, 1, N_EDGES).tolist() for name in ("strength", "direction")}
    return gpubn.Network(tuple(names), tuple(edges), measures=measures)


def measure(kind: str, job: str) -> tuple[float, str]:
    """`job` is a suffix, or to_dag. Returns the seconds, and the file's megabytes."""
    warnings.simplefilter("ignore", gpubn.GpubnWarning)
    result = random_model() if kind == "model" else with_hubs()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"network{job}")
        call = result.to_dag if job == "to_dag" else functools.partial(result.save, path)
        began = time.perf_counter()
        call()
        return time.perf_counter() - began, f"{path.stat().st_size / 1e6:.1f}" if path.exists() else ""


def rows() -> Iterator[list[object]]:
    cases = [("network", job) for job in (*WRITERS, "to_dag") if job not in (".bif", ".gv", ".csv", ".adjacency.csv")]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for kind, job in [*cases, ("model", ".bif"), ("model", ".json"), ("model", ".png")]:
            seconds, size = pool.submit(measure, kind, job).result()
            yield [kind, job, f"{seconds:.2f}", "met" if seconds <= TARGET_SECONDS else "MISSED", size]


if __name__ == "__main__":
    print(machine())
    print_table(("of a", "output", "seconds", f"target, {TARGET_SECONDS} s", "MB"), rows())
