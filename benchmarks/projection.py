"""A projection of load imbalance on many ranks, from real CPU runs in which every work item is timed.

python benchmarks/projection.py [--only TEXT]

Ranks meet after each request, so the imbalance is the sum of the slowest rank's times over the sum of the mean times,
less one. Within an item, time is taken to be even. Blanket shrinking, ties and orientation are not replayed.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

import numpy as np
from inputs import codes_file, machine, print_table

from gpubn.arrays import Array, Floats
from gpubn.backends.cpu.g2 import CpuG2
from gpubn.backends.cpu.workers import Workers
from gpubn.constraint import tester
from gpubn.constraint.learners import learn_graph
from gpubn.options import Algorithm, Balance
from gpubn.parallel import job
from gpubn.parallel.partition import Load, Parts, assign
from gpubn.parallel.ranks import Ranks

CASES: list[tuple[str, Algorithm]] = [("bsubtilis", "pc-stable"), ("D5", "pc-stable"), ("D1", "iamb"), ("D1", "mmpc")]
RANK_COUNTS = (8, 64, 512)
REPEATS = 3  # an item's shortest time counts, since the machine's own noise would pass for imbalance


class Request(NamedTuple):
    load: Load
    seconds: Floats  # measured, per item


class CountingRanks(Ranks):
    reduced_bytes = gathered_bytes = 0

    def combine(self, array: Array, operation: str) -> Array:
        self.reduced_bytes += array.nbytes
        return array

    def concatenate(self, array: Array) -> Array:
        self.gathered_bytes += array.nbytes
        return array


class Recorder(job.Job, Workers):
    """Stands in for the job, which sees each request's estimates, and for the threads, which see its items."""

    def __init__(self, ranks: Ranks) -> None:
        job.Job.__init__(self, ranks)
        self.requests: list[Request] = []
        self._load: Load | None = None

    def share(self, load: Load) -> Parts:
        self._load = load
        return super().share(load)

    def map(self, task: Callable[[int, int], Any], seconds: Floats) -> list[Any]:
        if self._load is None or "_search" not in getattr(task, "__qualname__", ""):
            return [task(0, len(seconds))]
        results, times = [], []
        for first, end in [(0, 0)] * 9 + [(item, item + 1) for item in range(len(seconds))]:
            began = time.thread_time()
            results.append(task(first, end))
            times.append(time.thread_time() - began)
        self.requests.append(Request(self._load, np.maximum(np.array(times[9:]) - min(times[:9]), 0)))
        return results


def imbalance(requests: list[Request], n_ranks: int, balance: Balance) -> float:
    slowest = mean = 0.0
    for load, seconds in requests:
        (item, first, end), owner = assign(load, n_ranks, balance)
        by_rank = np.bincount(owner, seconds[item] * (end - first) / load.pieces[item], n_ranks)
        slowest, mean = slowest + by_rank.max(), mean + by_rank.mean()
    return slowest / mean - 1


def record(codes: Array, algorithm: Algorithm) -> tuple[list[Request], CountingRanks]:
    ranks = CountingRanks()
    backend, recorder = CpuG2(codes, codes.max(1).astype(np.int64) + 1, 0.05, 1), Recorder(ranks)
    backend._workers = recorder
    learn_graph(tester.Tester(backend, recorder), algorithm)
    return recorder.requests, ranks


def rows(only: str) -> Iterator[list[object]]:
    job.STEP_SECONDS = tester.LONGEST_ITEM_SECONDS = 1e6  # steps grow with the ranks, and items must stay whole
    for data, algorithm in (case for case in CASES if only in " ".join(case)):
        runs = [record(np.load(codes_file(data)), algorithm) for _ in range(REPEATS)]
        repeats, ranks = zip(*(requests for requests, _ in runs), strict=True), runs[0][1]
        requests = [Request(same[0].load, np.min([each.seconds for each in same], axis=0)) for same in repeats]
        for n_ranks in RANK_COUNTS:
            found = (f"{imbalance(requests, n_ranks, balance):.3f}" for balance in get_args(Balance))
            yield [
                data,
                algorithm,
                n_ranks,
                *found,
                f"{(ranks.reduced_bytes + ranks.gathered_bytes / n_ranks) / 1e6:.1f}",
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="just the cases whose input or learner contains this")
    print(f"Projected from runs on {machine()}")
    print_table(("input", "learner", "ranks", *get_args(Balance), "MB sent per rank"), rows(parser.parse_args().only))
