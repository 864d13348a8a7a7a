"""Compiling and starting kernels.

The back end uses CuPy only to allocate, copy, sort and launch: any other CuPy operation would compile on first use.
"""

import functools
from importlib import resources
from typing import Any

import cupy
import numpy as np

from gpubn.arrays import Array

DeviceArray = Any  # a cupy.ndarray

THREADS = 128


def source(file: str) -> str:
    folder = resources.files("gpubn.kernels")
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in ("common.cuh", file))


def options(defines: tuple[str, ...]) -> tuple[str, ...]:
    return "--std=c++17", *(f"-D{define}" for define in defines)


@functools.cache
def _module(file: str, defines: tuple[str, ...]) -> Any:
    return cupy.RawModule(code=source(file), options=options(defines))


def kernel(file: str, name: str, *defines: str) -> Any:
    return _module(file, defines).get_function(name)


def launch(function: Any, n_threads: int, *arguments: Any, block: int = THREADS) -> None:
    """Start at least `n_threads`. CuPy passes a Python int as 64 bits, so `int` parameters need `np.int32`."""
    if n_threads:
        function((-(-int(n_threads) // block),), (block,), arguments)


def upload(array: Array, dtype: type[np.generic]) -> DeviceArray:
    return cupy.asarray(np.ascontiguousarray(array, dtype))
