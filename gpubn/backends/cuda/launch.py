"""Compiling and starting kernels.

The back end uses CuPy only to allocate, copy, sort, multiply matrices and launch: all else compiles on first use.
"""

import functools
from importlib import resources
from typing import Any

import cupy
import numpy as np

from gpubn.arrays import Array

DeviceArray = Any  # a cupy.ndarray

THREADS = 128
LARGEST_BATCH_BYTES = 2**31  # more gains nothing, and kernels count a batch's tests and rows in 32 bits


def source(file: str) -> str:
    folder = resources.files("gpubn.kernels")
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in ("common.cuh", "arithmetic.cuh", file))


def options(defines: tuple[str, ...]) -> tuple[str, ...]:
    # A fused multiply-add rounds once where the CPU rounds twice.
    return "--std=c++17", "--fmad=false", *(f"-D{define}" for define in defines)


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


def free_bytes() -> int:
    return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()


def batch_bytes(memory_share: float) -> int:
    """The size to aim at for one batch, of which a few are held at once."""
    return min(int(free_bytes() * memory_share / 5), LARGEST_BATCH_BYTES)
