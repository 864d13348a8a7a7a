"""The processes that share a job. One process is the case of one rank; `mpi.MpiRanks` adds the others."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

from gpubn.arrays import Array
from gpubn.errors import SetupError
from gpubn.parallel.launcher import launch

Value = TypeVar("Value")
Operation = Literal["and", "max", "sum"]  # sums are of integers, so that their order does not matter


def usable_cores() -> frozenset[int]:
    return frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


class Ranks:
    """Every method is collective: all ranks call it, in the same order."""

    def __init__(self) -> None:
        self.rank, self.size = 0, 1
        self.local_rank = 0  # among the ranks of this node
        self.waiting_seconds = self.communication_seconds = 0.0
        self.bytes_sent = 0
        self.signals: set[int] = set()  # caught here, for rank 0 to act on

    def from_each(self, value: Value) -> list[Value]:
        """A small value from every rank."""
        return [value]

    def from_node(self, value: Value) -> list[Value]:
        """A small value from every rank of this node."""
        return [value]

    def from_first(self, produce: Callable[[], Value]) -> Value:
        """Only rank 0 calls `produce`; all get its result, which may hold large arrays."""
        return produce()

    def concatenate(self, array: Array) -> Array:
        """Every rank's one-dimensional array, in rank order."""
        return array

    def combine(self, array: Array, operation: Operation) -> Array:
        """Reduce arrays of one shape, element by element. The argument may be overwritten."""
        return array

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """An error in the block, on any rank, ends it on all."""
        yield

    def part_of(self, length: int) -> range:
        """This rank's part of equal things; not collective."""
        return range(length * self.rank // self.size, length * (self.rank + 1) // self.size)

    def share_of_cores(self) -> int:
        """A core that several ranks may use counts for each of them in part."""
        mine = usable_cores()
        everyones = self.from_node(mine)
        return max(1, int(sum(1 / sum(core in cores for cores in everyones) for core in mine) + 1e-6))


@contextlib.contextmanager
def connect(comm: Any) -> Iterator[Ranks]:
    """The ranks of an mpi4py communicator, or this process alone for None."""
    if comm is None or isinstance(comm, Ranks):
        yield comm or Ranks()
    else:
        from gpubn.parallel.mpi import MpiRanks

        with contextlib.closing(MpiRanks(comm)) as ranks:
            yield ranks


def launched_communicator() -> Any:
    """MPI's world if a launcher started several processes, else None. Only then is MPI loaded."""
    launched = launch()
    if launched.size == 1:
        return None
    started = f"The launcher started {launched.size} ranks ({launched.variable})"
    try:
        from gpubn.parallel import mpi
    except (ImportError, RuntimeError) as error:
        raise SetupError(
            f"{started}, but mpi4py does not load: {str(error).splitlines()[0]}. Install gpubn with its mpi extra, and "
            "load the MPI module that provides the launcher."
        ) from None
    if mpi.world().size != launched.size:
        raise SetupError(
            f"{started}, but mpi4py's library ({mpi.library()}) sees {mpi.world().size}, so each would do the whole "
            "job. Use that library's own mpiexec, or give srun the right --mpi= (see `srun --mpi=list`)."
        )
    return mpi.world()
