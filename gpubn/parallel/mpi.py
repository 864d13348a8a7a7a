"""Ranks over MPI.

Every collective starts with a meeting, which polls instead of blocking. That lets signal handlers run and idle ranks
give up their cores, and it is where a rank tells the others that it has failed.
"""

import contextlib
import itertools
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from mpi4py import MPI

from gpubn.arrays import Array, offsets
from gpubn.errors import GpubnError, InputError, describe
from gpubn.parallel import signals
from gpubn.parallel.ranks import Operation, Ranks, Value

PIECE_BYTES = 2**28  # MPI counts are 32-bit
GRACE_SECONDS = 4.0  # how long a failed rank waits for the others to finish their step before it aborts them
_SPIN_SECONDS = 1e-3
_OPERATIONS = {"and": MPI.BAND, "max": MPI.MAX, "sum": MPI.SUM}
_RELAYED = signals.STOP + signals.SAVE


def world() -> Any:
    return MPI.COMM_WORLD


def library() -> str:
    return " ".join(MPI.Get_library_version().strip("\0").splitlines()[0].split(",")[0].split())


class MpiRanks(Ranks):
    def __init__(self, comm: Any) -> None:
        super().__init__()
        if not isinstance(comm, MPI.Intracomm):
            raise InputError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD; got {comm!r}.")
        self._comm = comm.Dup()  # so that our messages never meet the caller's
        self._node = self._comm.Split_type(MPI.COMM_TYPE_SHARED, key=comm.rank)
        self.rank, self.size, self.local_rank = comm.rank, comm.size, self._node.rank
        self._shared_error: BaseException | None = None

    def close(self) -> None:
        self._node.Free()
        self._comm.Free()

    def _meet(self, error: Exception | None = None) -> None:
        """Wait for all ranks. If any brings an error, all raise that of the first."""
        caught = [number in self.signals for number in _RELAYED]
        self.signals.difference_update(number for number, seen in zip(_RELAYED, caught, strict=True) if seen)
        news = np.array([self.size - self.rank if error else 0, *caught], np.int32)
        began, request = time.perf_counter(), self._comm.Iallreduce(MPI.IN_PLACE, news, MPI.MAX)
        while not request.Test():
            waited = time.perf_counter() - began
            if error and waited > GRACE_SECONDS + 0.02 * self.rank:  # staggered, so that only the first one speaks
                self._abort(describe(self._labelled(error)), 1)
            os.sched_yield() if waited < _SPIN_SECONDS else time.sleep(min(waited / 50, 1e-3))
        self.waiting_seconds += time.perf_counter() - began
        if news[0]:
            first = self.size - int(news[0])
            shared = self._comm.bcast(_portable(self._labelled(error)) if error and first == self.rank else None, first)
            self._shared_error = error if first == self.rank else shared
            raise self._shared_error or shared
        for number in itertools.compress(_RELAYED, news[1:]) if self.rank == 0 else ():
            signal.raise_signal(number)

    def _labelled(self, error: Exception) -> Exception:
        if self.rank and not getattr(error, "__notes__", None):
            trace = "" if isinstance(error, GpubnError) else ":\n" + "".join(traceback.format_tb(error.__traceback__))
            error.add_note(f"(on rank {self.rank}){trace}")
        return error

    def _abort(self, message: str, status: int) -> NoReturn:
        print(message, file=sys.__stderr__, flush=True)  # the command mutes `sys.stderr` on all ranks but the first
        time.sleep(0.01)  # for the launcher to pass the message on
        self._comm.Abort(status)
        raise SystemExit(status)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
            self._meet()
        except Exception as error:
            if error is not self._shared_error:
                self._meet(error)
            raise
        except (KeyboardInterrupt, SystemExit) as stop:
            if self.size == 1:
                raise
            # The others may be anywhere, even inside a collective.
            self._abort("Stopped.", 128 + (signal.SIGINT if isinstance(stop, KeyboardInterrupt) else signal.SIGTERM))

    @contextlib.contextmanager
    def _exchange(self, n_bytes: int = 0) -> Iterator[None]:
        self._meet()
        began = time.perf_counter()
        yield
        self.communication_seconds += time.perf_counter() - began
        self.bytes_sent += n_bytes

    def from_each(self, value: Value) -> list[Value]:
        with self._exchange():
            return self._comm.allgather(value)

    def from_node(self, value: Value) -> list[Value]:
        with self._exchange():
            return self._node.allgather(value)

    def from_first(self, produce: Callable[[], Value]) -> Value:
        buffers: list[pickle.PickleBuffer] = []
        value: Any = produce() if self.rank == 0 else None
        outline = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        with self._exchange(sum(array.nbytes for array in arrays)):
            outline, sizes = self._comm.bcast((outline, [array.size for array in arrays]))
            arrays = arrays if self.rank == 0 else [np.empty(size, np.uint8) for size in sizes]
            for piece in (piece for array in arrays for piece in _pieces(array)):
                self._comm.Bcast(piece)
        return value if self.rank == 0 else pickle.loads(outline, buffers=[array.data for array in arrays])

    def concatenate(self, array: Array) -> Array:
        mine = np.ascontiguousarray(array).view(np.uint8)
        with self._exchange(mine.nbytes):
            sizes = np.empty(self.size, np.int64)
            self._comm.Allgather(np.array([mine.size], np.int64), sizes)
            start = offsets(sizes)
            joined = np.empty(start[-1], np.uint8)
            if joined.size <= PIECE_BYTES:
                self._comm.Allgatherv(mine, (joined, sizes.tolist()))
            else:
                joined[start[self.rank] : start[self.rank + 1]] = mine
                for rank in range(self.size):
                    for piece in _pieces(joined[start[rank] : start[rank + 1]]):
                        self._comm.Bcast(piece, rank)
        return joined.view(array.dtype)

    def combine(self, array: Array, operation: Operation) -> Array:
        array = np.ascontiguousarray(array)
        with self._exchange(array.nbytes):
            for piece in _pieces(array.reshape(-1)):
                self._comm.Allreduce(MPI.IN_PLACE, piece, _OPERATIONS[operation])
        return array


def _pieces(array: Array) -> Iterator[Array]:
    step = PIECE_BYTES // array.itemsize
    return (array[first : first + step] for first in range(0, len(array), step))


def _portable(error: Exception) -> Exception:
    """Some exceptions do not survive pickling, and a failure to report a failure would hang the job."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(describe(error))
