"""Finding this rank's GPU."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import cupy

from gpubn.backends.cuda.launch import free_bytes, kernel
from gpubn.errors import SetupError


class Gpu(NamedTuple):
    number: int  # among those that CUDA_VISIBLE_DEVICES shows
    name: str
    bus: str  # the same for all ranks on one card, whatever they are shown
    free: int  # bytes


@contextlib.contextmanager
def using_gpu(number: int) -> Iterator[None]:
    try:
        with cupy.cuda.Device(number):
            yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise SetupError(
            f"GPU {number} has too little free memory ({error}). Free it of other programs, put fewer ranks on it, or "
            "use --device cpu."
        ) from None


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def open_gpu(local_rank: int) -> Gpu:
    """Ranks take a node's GPUs in turn. Loading a kernel proves that the driver and the compiler work together."""
    runtime = cupy.cuda.runtime
    try:
        count = runtime.getDeviceCount()
    except RuntimeError as error:
        raise SetupError(f"CUDA finds no GPU ({_first_line(error)})") from None
    if not count:
        raise SetupError("CUDA finds no GPU")
    number = local_rank % count
    try:
        with using_gpu(number):
            kernel("pack.cu", "pack_planes")
            free = free_bytes()
    except Exception as error:  # CuPy's compiler, driver and loader errors share no other base
        raise SetupError(f"CuPy cannot load a kernel on GPU {number} ({_first_line(error)})") from None
    name = runtime.getDeviceProperties(number)["name"].decode()
    return Gpu(number, f"GPU {number} ({name})", runtime.deviceGetPCIBusId(number), free)


def versions() -> dict[str, str]:
    driver = cupy.cuda.runtime.driverGetVersion()
    nvrtc = ".".join(map(str, cupy.cuda.nvrtc.getVersion()))
    return {"cupy": cupy.__version__, "cuda_driver": f"{driver // 1000}.{driver % 1000 // 10}", "nvrtc": nvrtc}
