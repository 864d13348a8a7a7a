"""A stand-in for CuPy that runs RawModule code on the CPU, for tests of logic.

Arrays are NumPy arrays; kernels are built with g++ against cuda_on_cpu.h. A launch checks what
CuPy leaves unchecked: argument count, scalar widths, element types, contiguity and launch limits.
It offers only the few CuPy functions that gpubn allows itself, and says nothing about speed or races.
"""

import contextlib
import ctypes
import functools
import hashlib
import mmap
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy

HEADER = Path(__file__).with_name("cuda_on_cpu.h")
_LIBC = ctypes.CDLL(None)
GRID_LIMITS = (2**31 - 1, 65535, 65535)


class ndarray(numpy.ndarray):
    """A "device" array. Kernels refuse any other."""

    def set(self, array):
        assert (array.shape, array.dtype, self.flags.c_contiguous) == (self.shape, self.dtype, True)
        self[...] = array

    def __array_ufunc__(self, *_, **__):
        raise TypeError("CuPy would compile this operation on first use; do it in a kernel, or on the host")


def empty(shape, dtype=float):
    """Poisoned, so that an element a kernel never writes shows; and followed by a page on which an overrun faults."""
    n_bytes = int(numpy.prod(shape)) * numpy.dtype(dtype).itemsize
    if n_bytes > machine.largest_allocation:
        raise OutOfMemoryError
    end = -(-n_bytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = numpy.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE, mmap.MAP_PRIVATE), numpy.uint8)
    assert not _LIBC.mprotect(ctypes.c_void_p(pages.ctypes.data + end), ctypes.c_size_t(mmap.PAGESIZE), 0)
    pages[:end] = 0xA5
    return pages[end - n_bytes : end].view(dtype).reshape(shape).view(ndarray)


def zeros(shape, dtype=float):
    array = empty(shape, dtype)
    array[...] = 0
    return array


def asarray(array):
    on_device = empty(array.shape, array.dtype)
    on_device[...] = array
    return on_device


def matmul(a, b):
    return asarray(numpy.array(a) @ numpy.array(b))


def asnumpy(array):
    return numpy.array(array)


class OutOfMemoryError(MemoryError):
    pass


class _Device(contextlib.nullcontext):
    def __init__(self, device=0):
        super().__init__(self)
        self.id = device


# Tests change these to play other machines.
machine = SimpleNamespace(
    n_devices=int(os.environ.get("CUDA_ON_CPU_DEVICES", "1")), free=1 << 28, largest_allocation=1 << 40
)
__version__ = "stand-in"


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None, free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Device=_Device,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
    runtime=SimpleNamespace(
        driverGetVersion=lambda: 13000,
        getDeviceCount=lambda: machine.n_devices,
        getDeviceProperties=lambda _: {"name": b"CUDA on the CPU", "major": 9, "minor": 0, "totalGlobalMem": 1 << 28},
        deviceGetPCIBusId=lambda device: f"0000:{device:02x}:00.0",
        memGetInfo=lambda: (machine.free, 1 << 28),
    ),
)


@functools.cache
def _build(code, options):
    source = f'{HEADER.read_text()}\n#line 1 "kernel.cu"\n{code}'
    for name in re.findall(r'extern "C" __global__ void (?:__launch_bounds__\(.*?\) )?(\w+)\(', code):
        source += f"""
extern "C" bool launch_{name}(const dim3* shape, void** args) {{ return host::launch({name}, shape, args); }}
extern "C" int describe_{name}(int* out) {{ return host::describe({name}, out); }}"""
    command = [
        "g++",
        "-std=c++20",
        "-O2",
        "-shared",
        "-fPIC",
        "-U_FORTIFY_SOURCE",
        "-fno-strict-aliasing",
        "-ffp-contract=off",
    ]
    command += ["-fno-gnu-unique"]  # else builds of one template share their __shared__ arrays
    command += ["-mpopcnt"] * (platform.machine() == "x86_64")
    command += [option for option in options if option.startswith("-D")]
    digest = hashlib.sha256(repr((source, command)).encode()).hexdigest()[:24]
    library = Path(tempfile.gettempdir(), f"cuda_on_cpu_{digest}.so")
    if not library.exists():
        partial = library.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-xc++", "-", "-o", partial], input=source.encode(), check=True)
        partial.replace(library)
    return ctypes.CDLL(str(library))


def _checked(value, is_pointer, is_float, size, label):
    """The bytes that the kernel receives for one argument."""
    if is_pointer and not (isinstance(value, ndarray) and value.flags.forc):
        raise TypeError(f"{label}: expected a contiguous device array")
    if not is_pointer and isinstance(value, numpy.ndarray):
        raise TypeError(f"{label}: expected a scalar, got an array")
    value = numpy.asarray(value)
    if size and (value.itemsize != size or (value.dtype.kind == "f") != is_float):
        raise TypeError(f"{label}: expected {size}-byte {'floats' if is_float else 'integers'}, got {value.dtype}")
    return numpy.array(value.ctypes.data, numpy.uintp) if is_pointer else value


class _Function:
    def __init__(self, library, name):
        self.name, self.start = name, library[f"launch_{name}"]
        self.start.restype = ctypes.c_bool
        kinds = numpy.zeros((256, 3), numpy.int32)
        self.kinds = kinds[: library[f"describe_{name}"](kinds.ctypes)]

    def __call__(self, grid, block, args):
        if not all(type(size) is int for size in (*grid, *block)):
            raise TypeError(f"{self.name}: the grid and the block take Python integers")
        shape = numpy.array([(*grid, 1, 1)[:3], (*block, 1, 1)[:3]], numpy.int64)
        if shape.min() < 1 or (shape[0] > GRID_LIMITS).any() or shape[1].prod() > 1024:
            raise ValueError(f"{self.name}: invalid launch, grid {grid}, block {block}")
        values = [
            _checked(value, *kind, f"{self.name}, argument {position}")
            for position, (value, kind) in enumerate(zip(args, self.kinds, strict=True))
        ]
        addresses = numpy.array([value.ctypes.data for value in values], numpy.uintp)
        if not self.start(shape.astype(numpy.uint32).ctypes, addresses.ctypes):
            os.write(2, f"{self.name}: threads wait at different barriers\n".encode())
            os.abort()  # the fibers cannot be resumed


class RawModule:
    def __init__(self, *, code, options=()):
        self.code, self.options = code, tuple(options)

    def get_function(self, name):
        return _Function(_build(self.code, self.options), name)
