"""Timing a warm call, each case in a process of its own: the median of up to five runs, and peak memory."""

import functools
import multiprocessing
import resource
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from inputs import print_table

import gpubn

ENOUGH_SECONDS = 8.0


class Case(NamedTuple):
    data: str
    label: str  # the learner, or the name of the settings
    target: float | None = None
    max_conditioning: int | None = None
    resamples: int | None = None


# Warms up, and returns the call to time and the size of its input.
Prepare = Callable[[Case, str, int | None], tuple[functools.partial[Any], int]]


def _measure(prepare: Prepare, case: Case, device: str) -> tuple[float, dict[str, Any], float]:
    warnings.simplefilter("ignore", gpubn.GpubnWarning)
    call, input_bytes = prepare(case, device, 1 if device == "cpu" else None)
    times: list[float] = []
    while len(times) < 5 and sum(times) < ENOUGH_SECONDS:
        began = time.perf_counter()
        summary = call().summary
        times.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return statistics.median(times), summary, (peak - input_bytes) / 1e9


def print_times(
    cases: list[Case], only: str, device: str, make: Callable[[Case], Path] | None, prepare: Prepare, result: str | None
) -> None:
    """`make` caches a case's input, and `result` is the summary's entry to show."""

    def rows() -> Iterator[list[object]]:
        # Children inherit peak memory, so even the inputs are made in processes of their own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            for case in (case for case in cases if only in f"{case.data} {case.label}"):
                try:
                    make and pool.submit(make, case).result()
                except FileNotFoundError as error:
                    yield [case.data, "", case.label, f"skipped: {error}"]
                    continue
                seconds, summary, memory = pool.submit(_measure, prepare, case, device).result()
                shape = f"{summary['data']['variables']:,} x {summary['data']['observations']:,}"
                verdict = f"{case.target:.3g}: {'met' if seconds <= case.target else 'MISSED'}" if case.target else ""
                found = f"{summary['tests']:.2g}", f"{summary[result]:,}" if result else "", f"{memory:.2f}"
                yield [case.data.replace("*", " x "), shape, case.label, f"{seconds:.3g}", verdict, *found]

    print("One CPU thread." if device == "cpu" else "One GPU.")
    print_table(
        ("input", "variables x rows", "run", "seconds", "target", "tests", result or "", "GB beyond the input"), rows()
    )
