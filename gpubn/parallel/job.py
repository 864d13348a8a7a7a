"""One run of any job: its ranks, phases, pace, progress and checkpoint."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import nvtx

from gpubn.arrays import Array, Ints
from gpubn.errors import recording_warnings
from gpubn.files import PathLike
from gpubn.options import Balance, check_between, check_choice
from gpubn.parallel import signals
from gpubn.parallel.checkpoint import Checkpoint, Record
from gpubn.parallel.partition import Load, Parts, assign, imbalance
from gpubn.parallel.ranks import Ranks, connect
from gpubn.progress import Progress, duration

STEP_SECONDS = 2.0  # between checkpoint records and progress reports
_MEASURES = ("seconds", "compute_seconds", "waiting_seconds", "communication_seconds", "bytes_sent", "tests")


class Pace:
    """How much estimated work fits in one step, learned from the steps so far and equal on all ranks."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self.budget = STEP_SECONDS * ranks.size / 4
        self._began = time.perf_counter()
        self._seconds_per_estimate: float | None = None

    def finish_step(self, estimated: float) -> None:
        now = time.perf_counter()
        elapsed = max(self._ranks.from_each(now - self._began))
        self._began, self._seconds_per_estimate = now, elapsed / estimated if estimated else None
        if estimated >= self.budget / 4 or elapsed > STEP_SECONDS:
            self.budget = min(estimated * STEP_SECONDS / elapsed, 8 * self.budget)

    def time_left(self, estimated: float) -> str:
        if self._seconds_per_estimate is None:
            return "starting"
        return f"about {duration(estimated * self._seconds_per_estimate)} left in this phase"


class Job:
    def __init__(
        self,
        ranks: Ranks | None = None,
        balance: Balance = "weighted",
        checkpoint: Checkpoint | None = None,
        progress: bool = False,
    ) -> None:
        self.ranks = ranks or Ranks()
        self.balance = balance
        self.began = self._last_step = time.perf_counter()
        self.checkpoint = checkpoint or Checkpoint()
        self.progress = Progress(progress and self.ranks.rank == 0)
        self.warnings: list[str] = []
        self.block: range | None = None  # the items of the current step of `in_blocks`
        self._phases: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(_MEASURES, 0))
        self._phase: str | None = None
        self._charged = self._totals()

    @classmethod
    @contextlib.contextmanager
    def start(
        cls, comm: Any, balance: Balance, checkpoint: PathLike | None, checkpoint_interval: float, quiet: bool
    ) -> Iterator["Job"]:
        """Run a job under the options that all jobs share."""
        check_choice("balance", balance, Balance)
        check_between("checkpoint_interval", checkpoint_interval, 0, math.inf)
        with connect(comm) as ranks:
            job = cls(ranks, balance, Checkpoint(checkpoint, checkpoint_interval, writes=ranks.rank == 0), not quiet)
            with job._running(), recording_warnings(job.warnings):
                yield job

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        """Save on signals and on errors, and let an error on one rank end all of them."""
        watched = signals.STOP + signals.SAVE if self.checkpoint.path or self.ranks.size > 1 else ()
        handler = self._on_signal if self.ranks.rank == 0 else self.ranks.signals.add
        with signals.handling(watched, handler), self.ranks.together():
            try:
                self.checkpoint.prepare()
                yield
            except BaseException:
                self.progress.close()
                with signals.handling(watched, lambda _: None):  # launchers repeat their signals
                    self._save("The same command resumes from it.")
                raise
            self.progress.close()
            self.checkpoint.save()

    def _on_signal(self, number: int) -> None:
        if number in signals.STOP:
            signals.stop(number)
        self._save("Going on.")

    def _save(self, outlook: str) -> None:
        if self.checkpoint.save():
            self.progress.say(f"Saved {self.checkpoint.path}. {outlook}")

    def resume(self, identity: Callable[[], dict[str, Any]]) -> None:
        """Take up the checkpoint, if there is one. It must have been saved under the same `identity`."""
        if self.checkpoint.path:
            self.checkpoint.records = dict(self.ranks.from_first(lambda: self.checkpoint.load(identity())))
            if self.checkpoint.records:
                self.progress.say(f"Resuming from {self.checkpoint.path}.")

    def stage(self, name: str, compute: Callable[[], Record]) -> Record:
        """Compute a result unless the checkpoint has it. It replaces the records whose names start with `name`."""
        record = self.checkpoint.recall(f"{name}, done")
        if record is None:
            record = compute()
            self.checkpoint.keep(f"{name}, done", record, replaces=name)
        return record

    def step_is_due(self) -> bool:
        """For loops of very short turns: whether to keep a record and report progress now. Not collective."""
        if due := time.perf_counter() - self._last_step >= STEP_SECONDS / 4:
            self._last_step = time.perf_counter()
        return due

    def in_blocks(
        self,
        name: str,
        n_items: int,
        seconds_each: float,
        compute: Callable[[range], Record],
        summed: Collection[str] = (),
    ) -> Record:
        """Run through items in blocks of one step each. Their arrays are concatenated, unless they are `summed`."""
        saved = self.checkpoint.recall(name) or {"n_done": np.array(0)}
        n_done = int(saved.pop("n_done"))
        parts: dict[str, list[Array]] = {field: [value] for field, value in saved.items()}
        pace = Pace(self.ranks)
        while n_done < n_items or not parts:
            size = max(int(pace.budget / seconds_each / self.ranks.size), 1) * self.ranks.size
            self.block = range(n_done, n_items if n_done + 1.25 * size >= n_items else n_done + size)
            for field, value in compute(self.block).items():
                earlier = parts.get(field, [])
                parts[field] = [sum(earlier, value)] if field in summed else [*earlier, value]
            pace.finish_step(len(self.block) * seconds_each)
            n_done, self.block = self.block.stop, None
            self.checkpoint.keep(name, {"n_done": n_done, **parts})
            if n_done < n_items:
                time_left = pace.time_left((n_items - n_done) * seconds_each)
                self.progress.update(f"{name}: {n_done:,} of {n_items:,}", n_done / n_items, time_left)
        return {field: values[0] if len(values) == 1 else np.concatenate(values) for field, values in parts.items()}

    def share(self, load: Load) -> Parts:
        """This rank's part of a list of work."""
        parts, owner = assign(load, self.ranks.size, self.balance)
        return Parts(*(field[owner == self.ranks.rank] for field in parts))

    def deal(self, n_items: int) -> range:
        """This rank's part of a list in which neighbours cost alike: every so many, in turn (Liu et al. 2005)."""
        if self.balance == "weighted":
            return range(self.ranks.rank, n_items, self.ranks.size)
        return self.ranks.part_of(n_items)

    def collect(self, results: Array) -> Array:
        """Every rank's results for the items that `deal` gave it, in the order of the items."""
        joined = self.ranks.concatenate(results.ravel()).reshape(-1, *results.shape[1:])
        if self.balance != "weighted" or self.ranks.size == 1:
            return joined
        ordered = np.empty_like(joined)
        for rank, part in enumerate(np.array_split(joined, self.ranks.size)):
            ordered[rank :: self.ranks.size] = part
        return ordered

    def gather(self, items: Ints, results: Array) -> Array:
        """Every rank's results, one per item along the first axis, in the order of the items."""
        joined = self.ranks.concatenate(results.ravel()).reshape(-1, *results.shape[1:])
        return joined[np.argsort(self.ranks.concatenate(items), kind="stable")]

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Book the block's time under a name, less that of the phases within it, and mark it for profilers."""
        outer = self._enter(name)
        try:
            with nvtx.annotate(name, domain="gpubn"):
                yield
        finally:
            self._enter(outer)

    @contextlib.contextmanager
    def computing(self) -> Iterator[None]:
        """This rank works on its share."""
        began = time.perf_counter()
        yield
        self.book(compute_seconds=time.perf_counter() - began)

    def _totals(self) -> dict[str, float]:
        counters = {
            name: getattr(self.ranks, name) for name in ("waiting_seconds", "communication_seconds", "bytes_sent")
        }
        return {"seconds": time.perf_counter(), **counters}

    def _enter(self, name: str | None) -> str | None:
        totals = self._totals()
        self.book(**{measure: total - self._charged[measure] for measure, total in totals.items()})
        outer, self._phase, self._charged = self._phase, name, totals
        return outer

    def book(self, **amounts: float) -> None:
        """Add to the current phase's measures on this rank."""
        if self._phase is not None:
            for measure, amount in amounts.items():
                self._phases[self._phase][measure] += amount

    def report(self) -> dict[str, dict[str, Any]]:
        """Every phase's measures over all ranks, for the summary."""
        everyones = self.ranks.from_each(dict(self._phases))
        report = {}
        for name in everyones[0]:
            by_rank = {
                m: np.array([phases[name][m] if name in phases else 0 for phases in everyones]) for m in _MEASURES
            }
            report[name] = {
                "seconds": round(float(by_rank["seconds"][0]), 6),
                "tests": int(by_rank["tests"].sum()),
                "imbalance": round(imbalance(by_rank["compute_seconds"]), 4),
                **{measure: by_rank[measure].round(6).tolist() for measure in _MEASURES[1:5]},
            }
        return report
