"""What every job says about how it ran."""

import functools
import json
import platform
import time
from importlib import metadata
from typing import Any

from gpubn import __version__
from gpubn.backends.devices import Place
from gpubn.parallel.job import Job

FORMAT_VERSION = 1


def where(job: Job, place: Place) -> str:
    ranks = f"{job.ranks.size} ranks, the first on " if job.ranks.size > 1 else ""
    return f"Using {ranks}{place.name}, {place.reason}."


@functools.cache
def library_versions() -> dict[str, str]:
    return {package: metadata.version(package) for package in ("numpy", "scipy", "numba")}


def versions(place: Place) -> dict[str, str]:
    found = {"gpubn": __version__, "python": platform.python_version(), **library_versions()}
    if place.kind == "cuda":
        from gpubn.backends.cuda import device

        found |= device.versions()
    return found


def plain(settings: dict[str, Any]) -> dict[str, Any]:
    """As JSON would give them back, whatever types of number the caller used."""
    return json.loads(json.dumps(settings, default=lambda number: number.item()))


def summarize(job: Job, place: Place, settings: dict[str, Any]) -> dict[str, Any]:
    """Collective."""
    phases = job.report()
    return {
        "format_version": FORMAT_VERSION,
        "versions": versions(place),
        "settings": settings | {"balance": job.balance},
        "device": {"kind": place.kind, "reason": place.reason, "by_rank": job.ranks.from_each(place.name)},
        "ranks": job.ranks.size,
        "threads": place.threads,
        "tests": sum(phase["tests"] for phase in phases.values()),
        "seconds": round(time.perf_counter() - job.began, 6),
        "phases": phases,
        "warnings": job.ranks.from_first(lambda: job.warnings),
    }
