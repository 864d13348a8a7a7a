"""Choosing where each rank computes."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpubn.arrays import Array, Floats, Ints
from gpubn.backends.cell_tests import Form
from gpubn.backends.forest_types import Training
from gpubn.backends.interface import Backend
from gpubn.backends.module_types import Prior
from gpubn.backends.ranking import Comparisons, RankSums
from gpubn.errors import SetupError
from gpubn.options import GAUSSIAN_TESTS, Device, Test, check_choice, check_whole
from gpubn.parallel.ranks import Ranks

if TYPE_CHECKING:
    from gpubn.backends.cpu.forest import CpuForest
    from gpubn.backends.cpu.modules import CpuModules

INSTALL_CUPY = "install gpubn with its cuda12 or cuda13 extra, whichever `nvidia-smi` shows as the CUDA version"


class Place(NamedTuple):
    kind: Literal["cuda", "cpu"]
    name: str
    reason: str
    threads: int
    node_ranks: int
    gpu: int = 0
    memory_share: float = 1.0
    gpu_bytes: float = 0.0  # this rank's share of what is free


def choose_place(device: Device, threads: int | None, ranks: Ranks) -> Place:
    """All ranks take the same kind of device, since they must agree on the weight of every work item."""
    check_choice("device", device, Device)
    check_whole("threads", threads, 1, optional=True)
    share = ranks.share_of_cores()
    threads = threads or share
    on_cpu = Place(
        "cpu", f"the CPU ({threads} thread{'s' * (threads > 1)})", "as asked", threads, len(ranks.from_node(None))
    )
    if device == "cpu":
        return on_cpu
    gpu, problem = None, ""
    if "cupy" not in sys.modules and importlib.util.find_spec("cupy") is None:
        problem = "CuPy is not installed (it comes with gpubn's cuda12 and cuda13 extras)"
    else:
        try:
            from gpubn.backends.cuda.device import open_gpu

            gpu = open_gpu(ranks.local_rank)
        except (ImportError, SetupError) as error:
            problem = str(error) if isinstance(error, SetupError) else f"CuPy does not load ({INSTALL_CUPY}): {error}"

    problems = [(rank, text) for rank, text in enumerate(ranks.from_each(problem)) if text]
    if problems or gpu is None:
        rank, problem = problems[0]
        problem = f"on rank {rank}, {problem}" if len(problems) < ranks.size else problem
        if device == "cuda":
            raise SetupError(f"--device cuda needs a GPU, but {problem}. See `gpubn doctor`, or use --device cpu.")
        return on_cpu._replace(reason=f"since {problem}")
    reason = "as asked" if device == "cuda" else "since a GPU is present"
    memory_share = 1 / ranks.from_node(gpu.bus).count(gpu.bus)
    return Place(
        "cuda", gpu.name, reason, threads, on_cpu.node_ranks, gpu.number, memory_share, gpu.free * memory_share
    )


@contextlib.contextmanager
def open_test(
    place: Place, test: Test, values: Array, levels: Ints, alpha: float, prior_weight: float = 0.0
) -> Iterator[Backend]:
    """`values` are level codes, or scaled columns for a Gaussian test. A prior turns "g2" into the gain in BDeu."""
    fisher, form = test == "fisher-z", Form(test.startswith("x2"), test.endswith("-adf"), float(prior_weight))
    if place.kind == "cuda":
        from gpubn.backends.cuda import cell_tests, device, g2, gaussian

        with device.using_gpu(place.gpu):
            if test in GAUSSIAN_TESTS:
                yield gaussian.CudaGaussian(values, alpha, fisher, place.memory_share)
            elif not any(form):
                yield g2.CudaG2(values, levels, alpha, place.memory_share)
            else:
                yield cell_tests.CudaCellTest(values, levels, alpha, form, place.memory_share)
    elif test in GAUSSIAN_TESTS:
        from gpubn.backends.cpu.gaussian import CpuGaussian

        yield CpuGaussian(values, alpha, fisher, place.threads)
    elif not any(form):
        from gpubn.backends.cpu.g2 import CpuG2

        yield CpuG2(values, levels, alpha, place.threads)
    else:
        from gpubn.backends.cpu.cell_tests import CpuCellTest

        yield CpuCellTest(values, levels, alpha, form, place.threads)


@contextlib.contextmanager
def open_modules(place: Place, values: Floats, regulators: Floats, prior: Prior) -> Iterator["CpuModules"]:
    if place.kind == "cuda":
        from gpubn.backends.cuda.device import using_gpu
        from gpubn.backends.cuda.modules import CudaModules

        with using_gpu(place.gpu):
            yield CudaModules(values, regulators, prior, place.threads, place.memory_share)
    else:
        from gpubn.backends.cpu.modules import CpuModules

        yield CpuModules(values, regulators, prior, place.threads)


@contextlib.contextmanager
def open_ranking(place: Place, values: Floats, comparisons: Comparisons) -> Iterator[RankSums]:
    if place.kind == "cuda":
        from gpubn.backends.cuda.device import using_gpu
        from gpubn.backends.cuda.ranking import CudaRankSums

        with using_gpu(place.gpu):
            yield CudaRankSums(values, comparisons, place.memory_share)
    else:
        from gpubn.backends.cpu.ranking import CpuRankSums

        yield CpuRankSums(values, comparisons, place.threads)


def open_forest(place: Place, values: Floats, training: Training) -> "CpuForest":
    from gpubn.backends.cpu.forest import CpuForest

    return CpuForest(values, training, place.threads)
