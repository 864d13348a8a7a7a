"""Segal's learner as 32 ranks would share it: in a real run, every rank's part of every request is timed in turn.

python benchmarks/segal_projection.py

Ranks meet after each request, so the slowest part counts. The network is left out.
"""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from inputs import machine, print_table
from modules import planted_segal

from gpubn.backends.cpu.modules import CpuModules

N_RANKS = 32
REPEATS = 3  # a part's shortest time counts, since the machine's own noise would pass for imbalance
SHARED = ("best_splits", "joining_gains", "leaving_gains")  # each takes its rank's items second


def seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.thread_time()
        call()
        times.append(time.thread_time() - began)
    return min(times)


def replaying(method: Callable[..., Any], requests: list[list[float]]) -> Callable[..., Any]:
    def replay(backend: CpuModules, state: object, items: Any, *more: object) -> Any:
        parts = [items[rank::N_RANKS] for rank in range(N_RANKS)]
        requests.append([seconds(functools.partial(method, backend, state, part, *more)) for part in parts])
        return method(backend, state, items, *more)

    return replay


if __name__ == "__main__":
    learn, requests = planted_segal(device="cpu", threads=1), list[list[float]]()
    summary = [learn().summary for _ in range(2)][-1]
    shared = sum(phase["compute_seconds"][0] for phase in summary["phases"].values())
    for name in SHARED:
        setattr(CpuModules, name, replaying(getattr(CpuModules, name), requests))
    learn()
    times, serial = np.array(requests), summary["seconds"] - shared
    speed_up = times.sum() / times.max(1).sum()
    print(f"Projected from a run on {machine()}")
    row = [f"{x:.2f}" for x in (shared, speed_up, serial, summary["seconds"] / (serial + times.max(1).sum()))]
    print_table(("shared seconds", "their speed-up (target 30)", "seconds not shared", "speed-up of the whole"), [row])
