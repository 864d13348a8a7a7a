"""Tests run on the real CuPy where there is a GPU, and on the stand-in in `cuda_on_cpu` elsewhere."""

import hashlib
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import SHARED, STAND_IN
from hypothesis import HealthCheck, settings

import gpubn

# numba notices an edit only in the file of the function that it cached, so the cache is keyed by all the sources.
_sources = b"".join(path.read_bytes() for path in sorted(Path(gpubn.__file__).parent.glob("backends/**/*.py")))
_key = hashlib.sha256(_sources).hexdigest()[:16]
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(tempfile.gettempdir(), f"gpubn-numba-{_key}")))


def _has_gpu():
    probe = [sys.executable, "-c", "import cupy; assert cupy.cuda.runtime.getDeviceCount()"]
    return bool(importlib.util.find_spec("cupy")) and not subprocess.run(probe, capture_output=True).returncode


if not _has_gpu():
    importlib.import_module("anndata")  # first, since it would take the stand-in for the whole of CuPy
    sys.path.insert(0, str(STAND_IN))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the reference data is not at {SHARED}; set GPUBN_SHARED to its folder")
    return SHARED


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.param


@pytest.fixture
def every_gpu_kernel(monkeypatch):
    """Plan small requests as large ones are planned."""
    monkeypatch.setattr("gpubn.backends.cuda.plan.SMALL_REQUEST_SECONDS", 0)


@pytest.fixture
def stand_in():
    import cupy

    if not hasattr(cupy, "machine"):
        pytest.skip("plays another machine, which only the CuPy stand-in can")
    return cupy.machine


@pytest.fixture(scope="session")
def sample_file(tmp_path_factory):
    """A table of 40 related variables."""
    path = tmp_path_factory.mktemp("sample") / "sample.csv"
    gpubn.simulate(nodes=40, mean_parents=1.8, observations=1500, seed=3).save(path)
    return path
