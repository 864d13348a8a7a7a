"""What `learn` works on: the data, the test and the priors, checked against each other and against the memory."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from gpubn import options
from gpubn.arrays import Ints, Lists
from gpubn.backends.devices import Place
from gpubn.backends.interface import Backend, Search
from gpubn.constraint.priors import Priors
from gpubn.errors import InputError
from gpubn.knowledge import number_names
from gpubn.memory import check_memory
from gpubn.options import check_choice, check_whole
from gpubn.results.network import Edge
from gpubn.tables.continuous import scale, scale_values
from gpubn.tables.levels import MAX_LEVELS, close_gaps, encode
from gpubn.tables.prepare import Prepared, prepare
from gpubn.tables.selection import FEWER, choose_test, select_variables
from gpubn.tables.table import Table

BYTES_PER_PC_PAIR = 12  # a pool's entry, as blocks of them are joined
_SAMPLED_PAIRS = 2000


@dataclass(frozen=True)
class Coding:
    """How a table's values become what a test sees. `learn` documents the fields."""

    test: options.Test
    discretize: options.Discretization | None
    bins: int
    keep_copies: bool

    def __post_init__(self) -> None:
        check_choice("test", self.test, options.Test)
        check_choice("discretize", self.discretize, options.Discretization, optional=True)
        check_whole("bins", self.bins, 2, MAX_LEVELS)

    def settings(self) -> dict[str, Any]:
        bins = self.bins if self.discretize == "quantile" else None
        return {"discretize": self.discretize, "bins": bins, "keep_copies": self.keep_copies}


class Problem(NamedTuple):
    table: Prepared
    test: options.Test
    priors: Priors
    targets: Ints
    copy_edges: list[Edge]

    @property
    def gaussian(self) -> bool:
        return self.test in options.GAUSSIAN_TESTS

    def take(self, rows: Ints, order: Ints, n_threads: int) -> tuple["Problem | None", Ints]:
        """On some observations, coded anew; and the variables that still vary, in order. None if no target does."""
        values = self.table.codes.take(rows, axis=1)
        codes, levels = scale_values(values, n_threads)[:2] if self.gaussian else close_gaps(values)
        kept = order[levels[order] > 1]
        names, targets = [self.table.names[variable] for variable in kept], np.flatnonzero(np.isin(kept, self.targets))
        table = self.table._replace(names=names, codes=codes[kept], levels=levels[kept])
        part = Problem(table, self.test, self.priors.take(kept), targets, [])
        return part if len(targets) or not len(self.targets) else None, kept

    def digest(self) -> str:
        """Of everything but the settings."""
        if not self.priors.any() and not len(self.targets):
            return self.table.digest()
        arrays = *self.priors.required, *self.priors.forbidden, self.priors.tier, self.priors.regulator, self.targets
        return hashlib.sha256(
            json.dumps([self.table.digest(), *(array.tolist() for array in arrays)]).encode()
        ).hexdigest()


def pose(
    table: Table,
    priors: Priors,
    target: Sequence[str],
    selected: Ints | None,
    top_variable: int | None,
    coding: Coding,
    keep_order: bool,
    place: Place,
) -> Problem:
    test, discretize, bins, keep_copies = astuple(coding)
    wanted = number_names(target, table.names, "--target")
    needed = np.concatenate([wanted, priors.required.rows, priors.required.members])
    table, numbers = select_variables(table, top_variable, needed, selected)
    priors, test = priors.take(numbers), choose_test(table, discretize is not None) if test == "auto" else test
    gaussian = test in options.GAUSSIAN_TESTS
    if gaussian and discretize:
        raise InputError(
            f"The {test} test takes the values as they are. Leave out --discretize, or choose a discrete test."
        )
    _check_table(table, gaussian, place)
    coded = scale(table, test, place.threads) if gaussian else encode(table, discretize, bins, place.threads)
    prepared = prepare(table.names, coded, keep_copies, keep_order, np.isin(numbers, needed), priors.regulator)

    # A copy's edge obeys the priors too: it takes the one direction that they allow, or is left out.
    pairs = [(original, copy) for copy, original in prepared.copies.items() if not target or original in target]
    ends = number_names((name for pair in pairs for name in pair), table.names, "the copies").reshape(-1, 2).T
    allowed = zip(pairs, priors.allows(*ends).tolist(), priors.allows(*ends[::-1]).tolist(), strict=True)
    edges = [Edge(*(pair if out else pair[::-1]), out != back, "copy") for pair, out, back in allowed if out or back]
    targets = np.flatnonzero(np.isin(numbers[prepared.numbers], wanted))
    return Problem(prepared, test, priors.take(prepared.numbers), targets, edges)


def _check_table(table: Table, gaussian: bool, place: Place) -> None:
    n, m = table.values.shape
    copy, what = n * m * (8 if gaussian else 1), f"Learning from {n:,} variables x {m:,} observations"
    on_device = copy + 8 * n * n if gaussian else 3 * copy
    if place.kind == "cuda":
        check_memory(on_device, what, FEWER, place.gpu_bytes, "GPU memory")
    check_memory(
        copy + place.node_ranks * (copy + 40 * m * place.threads + on_device * (place.kind == "cpu")), what, FEWER
    )


def check_pc_memory(backend: Backend, priors: Priors, place: Place) -> None:
    """PC-stable lists every marginally dependent pair, so estimate their number from a sample."""
    n = backend.n_variables
    if n * n * BYTES_PER_PC_PAIR > 2**28:
        x, y = np.random.default_rng(0).integers(n, size=(2, _SAMPLED_PAIRS))
        log_p = backend.log_p(backend.lowest(Search.given_each(Lists.empty(len(x)), x), Lists.singles(y)))
        dependent = (log_p <= backend.log_alpha) & (x != y)
        share = (dependent & (priors.allows(x, y) | priors.allows(y, x))).mean()
        n_bytes = place.node_ranks * n * n * (BYTES_PER_PC_PAIR * share + min(64 * share, 1))
        remedy = f"Use --algorithm mmpc or si-hiton-pc, or --regulators. Or: {FEWER}"
        check_memory(float(n_bytes), f"PC-stable on {n:,} variables, of whose pairs {share:.0%} are dependent,", remedy)
