"""How this package's kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can go without reference counting, whose atomic updates cost more than a small test.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Casts whose results type checkers take for ints. numba compiles a callee once for these, but once per Python literal.
signed: Callable[[Any], int] = cast(Any, np.int64)
unsigned: Callable[[Any], int] = cast(Any, np.uint64)


def kernel(function: Function) -> Function:
    """An entry point. It releases the interpreter lock, so that plain threads run it on all cores."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def routine(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A routine too small to be worth a call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
