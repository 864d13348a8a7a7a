"""What a learner may ask of a back end. Requests describe work; they do not list it, except for `Tests`."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from gpubn.arrays import Array, Bits, Floats, Ints, Lists, offsets
from gpubn.backends.candidates import Candidates


class Search(NamedTuple):
    """Work items, each of which tests one target against its candidates given a range of conditioning sets.

    A set is the last `n_fixed` members of the target's pool plus one subset of the others, numbered as in
    `subsets`. A candidate is not tested given a set that holds it. Targets ascend.
    """

    pools: Lists  # a row per variable
    target: Ints  # int64, as are the rest
    n_fixed: Ints
    first: Ints
    end: Ints

    @classmethod
    def given_all(cls, pools: Lists, targets: Ints) -> Self:
        """One set per target: its whole pool."""
        return cls(pools, targets, pools.sizes[targets], np.zeros_like(targets), np.ones_like(targets))

    @property
    def n_free(self) -> Ints:
        """The number of pool members from which each item's subsets are drawn."""
        return self.pools.sizes[self.target] - self.n_fixed

    def take(self, items: Array | slice) -> Self:
        return type(self)(self.pools, self.target[items], self.n_fixed[items], self.first[items], self.end[items])


class Tests(NamedTuple):
    """Single tests of x against y."""

    x: Ints
    y: Ints
    given: Lists  # a row per test

    def take(self, tests: Ints) -> Self:
        return type(self)(self.x[tests], self.y[tests], self.given.take(tests))


class Shortlists(NamedTuple):
    """Candidates that no set of an item separated, with their largest rough log p. One row per item."""

    lists: Lists
    rough_log_p: Floats  # float32

    @classmethod
    def join(cls, parts: list[tuple[Ints, Ints, Floats]]) -> Self:
        """From the sizes, members and scores of consecutive ranges of items."""
        nothing = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
        sizes, members, scores = parts[0] if len(parts) == 1 else map(np.concatenate, zip(nothing, *parts, strict=True))
        return cls(Lists(offsets(sizes), members), scores)


ROUGH_MARGIN = 0.2  # a back end's rough log p may miss the true order by this much...
ROUGH_SLOPE = 1e-5  # ...plus this share of its size, for single precision


def rough_limit(best: Floats) -> Floats:
    """The largest rough log p at which a candidate may truly be as strong as the one with `best`."""
    return best + ROUGH_MARGIN - ROUGH_SLOPE * best


class Backend(Protocol):
    """One test of independence, at one significance level, on one table and one device.

    The three searches return the stored words of `candidates`, less the pairs that some set separated.
    """

    n_variables: int
    log_alpha: float
    tests_run: int

    def for_blankets(self) -> "Backend":
        """The same test as it applies to admitting a candidate to a Markov blanket. Both count in `tests_run`."""

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        """An estimate of each item's time, which depends on the arguments and the kind of device alone."""

    def test_seconds(self, set_sizes: Ints) -> Floats:
        """The same for single tests."""

    def eliminate(self, search: Search, candidates: Candidates, mutual: bool) -> Bits:
        """With `mutual`, a separated pair also leaves the candidate's own row."""

    def shortlist(self, search: Search, candidates: Candidates, keep_all: Array) -> tuple[Bits, Shortlists]:
        """List each item's survivors within `rough_limit` of its best one, or all of them where `keep_all` is set."""

    def order(self, search: Search, candidates: Candidates) -> tuple[Bits, Lists]:
        """List each item's survivors, roughly from the strongest to the weakest."""

    def log_p(self, tests: Tests) -> Floats:
        """Exact log p-values, equal on every device."""
