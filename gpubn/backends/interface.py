"""What a learner may ask of a back end. Requests describe sets; they do not list them."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from gpubn.arrays import Array, Bits, Bools, Floats, Ints, Lists, offsets
from gpubn.backends.candidates import Candidates
from gpubn.backends.subsets import binomials, count_subsets, subset_sizes


class Search(NamedTuple):
    """Work items, each of which tests one target against its candidates given a range of conditioning sets.

    A set is the last `n_fixed` members of the item's pool plus one subset of the others, numbered as in `subsets`.
    A candidate is not tested given a set that holds it. Where the candidates are a `Candidates`, targets ascend.
    """

    pools: Lists
    pool: Ints  # the item's row of those; int64, as are the rest
    target: Ints
    n_fixed: Ints
    first: Ints
    end: Ints

    @classmethod
    def given_all(cls, pools: Lists, targets: Ints) -> Self:
        """One set per target: its whole pool. There is a pool for every variable."""
        return cls(pools, targets, targets, pools.sizes[targets], np.zeros_like(targets), np.ones_like(targets))

    @classmethod
    def given_each(cls, sets: Lists, targets: Ints) -> Self:
        """One set per item."""
        return cls.given_all(sets, np.arange(len(targets)))._replace(target=targets.astype(np.int64))

    @classmethod
    def given_subsets(cls, pools: Lists, targets: Ints, smallest: int, largest: int | None, n_fixed: int = 0) -> Self:
        """An item per pool, for its subsets within these sizes. Fixed members do not count."""
        n_free, rows = pools.sizes - n_fixed, np.arange(pools.n_rows)
        first, end = count_subsets(n_free, smallest - 1), count_subsets(n_free, largest)
        return cls(pools, rows, targets.astype(np.int64), np.full_like(rows, n_fixed), first, np.maximum(first, end))

    @property
    def pool_start(self) -> Ints:
        return self.pools.start[self.pool]

    @property
    def n_free(self) -> Ints:
        """The number of pool members from which each item's subsets are drawn."""
        return self.pools.start[self.pool + 1] - self.pool_start - self.n_fixed

    @property
    def most_chosen(self) -> Ints:
        """The size of each item's last subset."""
        return subset_sizes(self.n_free, self.end - 1)[0]

    def take(self, items: Array | slice) -> Self:
        return type(self)(self.pools, *(field[items] for field in self[1:]))

    def cut(self, item: Ints, first: Ints, end: Ints) -> Self:
        """Parts of items, whose ranges count from the item's first set."""
        whole = self.take(item)
        return whole._replace(first=whole.first + first, end=whole.first + end)

    def by_size(self, wanted: Bools) -> tuple[Ints, Self]:
        """Cut the wanted items where the size of their subsets changes. Returns each part's item, and the parts."""
        item, n_free = np.flatnonzero(wanted & (self.first < self.end)), self.n_free
        first, table = self.first[item], binomials(int(n_free.max(initial=0)))
        size, rank = subset_sizes(n_free[item], first)
        found: list[tuple[Ints, ...]] = []
        while not found or len(item):
            end = np.minimum(self.end[item], first + table[size, n_free[item]] - rank)
            found.append((item, first, end))
            more = end < self.end[item]
            item, first, size, rank = item[more], end[more], size[more] + 1, rank[more] * 0
        item, first, end = map(np.concatenate, zip(*found, strict=True))
        return item, self.take(item)._replace(first=first, end=end)


UNSEEN = 2**62  # what kernels give for the lowest of no statistics


class Lowest(NamedTuple):
    """For each candidate of each item, the test with the lowest statistic."""

    statistic: Floats  # half of G² or X², or a squared correlation; inf if no set decides anything
    df: Ints  # 0 if no statistic could show a dependence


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

    def df_classes(self) -> Ints:
        """For each variable. Swapping a member of a set for another of its class leaves df as it is."""

    def search_seconds(self, search: Search, n_candidates: Ints) -> Floats:
        """An estimate of each item's time, which depends on the arguments and the kind of device alone."""

    def eliminate(self, search: Search, candidates: Candidates, mutual: bool) -> Bits:
        """With `mutual`, a separated pair also leaves the candidate's own row."""

    def shortlist(self, search: Search, candidates: Candidates, keep_all: Array) -> tuple[Bits, Shortlists]:
        """List each item's survivors within `rough_limit` of its best one, or all of them where `keep_all` is set."""

    def order(self, search: Search, candidates: Candidates) -> tuple[Bits, Lists]:
        """List each item's survivors, roughly from the strongest to the weakest."""

    def lowest(self, search: Search, candidates: Lists) -> Lowest:
        """`candidates` has an ascending row per item. All the sets of an item must give a candidate the same df."""

    def log_p(self, found: Lowest) -> Floats:
        """Exact, and equal on every device. Where nothing was decided, -inf: that raises no largest log p."""
