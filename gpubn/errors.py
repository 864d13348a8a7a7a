"""Faults that the user can mend, and the wording they share."""

import contextlib
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar


class GpubnError(Exception):
    """Its text names the cause and the remedy, so the command prints it without a traceback."""


class InputError(GpubnError, ValueError):
    """The data, a file or an option cannot be used as given."""


class SetupError(GpubnError, RuntimeError):
    """The machine lacks something that the job needs: a GPU, memory, a matching MPI."""


class GpubnWarning(UserWarning):
    """The job goes on, but treats part of the data specially."""


_warned: ContextVar[list[str]] = ContextVar("warned")


@contextlib.contextmanager
def recording_warnings(messages: list[str]) -> Iterator[None]:
    token = _warned.set(messages)
    try:
        yield
    finally:
        _warned.reset(token)


def warn(message: str) -> None:
    _warned.get([]).append(message)
    warnings.warn(message, GpubnWarning, stacklevel=2)


def some(names: Iterable[str], most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    listed = list(names)
    shown = ", ".join(repr(name) for name in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def describe(error: BaseException) -> str:
    """A plain message for what the user can mend, and a traceback for our own bugs."""
    if isinstance(error, MemoryError):
        return f"Error: out of memory ({error}). Use fewer variables, fewer ranks per node, or a larger machine."
    if isinstance(error, GpubnError):
        return " ".join(["Error:", str(error), *getattr(error, "__notes__", ())])
    return "".join(traceback.format_exception(error)).rstrip()
