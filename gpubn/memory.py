"""Refusing a job that cannot fit, before the system kills it."""

from pathlib import Path

import psutil

from gpubn.errors import SetupError

_GROUPS = Path("/sys/fs/cgroup")


def available_bytes() -> int:
    """Free memory, within the limit of this process's control group: that is where Slurm and containers set theirs."""
    free, listing = psutil.virtual_memory().available, Path("/proc/self/cgroup")
    group = _GROUPS / listing.read_text().rpartition("::/")[2].strip() if listing.exists() else _GROUPS
    limits = (folder / "memory.max" for folder in (group, *group.parents))
    texts = [path.read_text().strip() for path in limits if path.is_relative_to(_GROUPS) and path.exists()]
    return min([free, *(int(text) - psutil.Process().memory_info().rss for text in texts if text.isdigit())])


def check_memory(n_bytes: float, what: str, remedy: str, available: float | None = None, where: str = "memory") -> None:
    if n_bytes > 2**26 and n_bytes > (free := available_bytes() if available is None else available):
        raise SetupError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of {where}, but {free / 1e9:,.1f} GB is free. {remedy}"
        )
