"""Every kernel compiles for every generation of card, which needs no GPU."""

import re
from importlib import resources

import pytest

from gpubn.backends.cuda import gaussian, launch, subset_search

nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC exists only for Linux and Windows")

FILES = sorted(file.name for file in resources.files("gpubn.kernels").iterdir() if file.name.endswith(".cu"))
SEARCHES = [
    subset_search.defines(levels, complete, size, one_target, tensor_cores=True)
    for levels, complete, size, one_target in [
        (2, True, subset_search.LARGEST_SET, True),
        (3, True, 0, False),
        (4, True, 2, True),
        (2, False, 1, False),
        (21, False, 3, True),
    ]
]
DEFINES = {"subset_search.cu": SEARCHES, "gaussian.cu": [gaussian.defines(size) for size in (0, 16, 100)]}
VARIANTS = [(file, defines) for file in FILES for defines in DEFINES.get(file, [()])]


def _fetch(program, get_size, get):
    buffer = b" " * get_size(program)[1]
    get(program, buffer)
    return buffer


@pytest.mark.parametrize("architecture", [75, 80, 90])
@pytest.mark.parametrize(("file", "defines"), VARIANTS)
def test_compiles(file, defines, architecture):
    source = launch.source(file)
    options = [f"--gpu-architecture=sm_{architecture}", *launch.options(defines)]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), file.encode(), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, _fetch(
        program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog
    ).decode()
    assert _fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN).startswith(b"\x7fELF")
    ptx = _fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX).decode()
    assert len(re.findall(r"\.entry ", ptx)) == source.count("__global__") > 0
    assert ("mma.sync" in ptx) == (file == "subset_search.cu" and architecture >= 80)
