"""For a variable with certain parents, the gain of adding or removing each other one: in batches, and cached."""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints, Lists, offsets
from gpubn.backends.interface import Search
from gpubn.constraint.tester import Tester
from gpubn.parallel.partition import Load
from gpubn.scoring.gains import Score

BATCH_SECONDS = 0.01  # per rank; a shorter request would be mostly bookkeeping
MOST_PER_RANK = 256
MOST_GAINS_PER_BATCH = 2**24
CACHED_GAINS = 2**23


class Family(NamedTuple):
    child: int
    parents: frozenset[int]


class Families:
    """A family's row has a gain for each of `candidates[child]`, or -inf where the priors or the limit bar it."""

    def __init__(self, tester: Tester, score: Score, max_parents: int | None, skeleton: Lists | None) -> None:
        """With a `skeleton`, parents come only from a variable's neighbours."""
        self._tester, self._score, n = tester, score, tester.n_variables
        self._max_parents = n if max_parents is None else max_parents
        regulators = np.flatnonzero(tester.priors.regulator).astype(np.int32)
        self.candidates = [regulators if skeleton is None else np.sort(skeleton.row(child)) for child in range(n)]
        self._required = Lists.from_pairs(n, tester.priors.required.members, tester.priors.required.rows)
        self._has_priors, width = tester.priors.any(), sum(map(len, self.candidates)) // n + 1
        per_rank = min(int(BATCH_SECONDS / (3 * tester.marginal_seconds(width))) + 1, MOST_PER_RANK)
        self.batch_size = min(per_rank * tester.job.ranks.size, MOST_GAINS_PER_BATCH // width + 1)
        self._capacity = max(CACHED_GAINS // (width + 64), 4 * self.batch_size)
        self._cache: OrderedDict[Family, Floats] = OrderedDict()

    def rows(self, needed: list[Family], likely: Iterable[Family]) -> list[Floats]:
        """If any is new, the request is filled up to `batch_size` with the first `likely` ones."""
        batch = dict.fromkeys(family for family in needed if family not in self._cache)
        if batch:
            unknown = (family for family in likely if family not in self._cache)
            batch |= dict.fromkeys(islice(unknown, max(self.batch_size - len(batch), 0)))
            self._cache.update(self._compute(list(batch)))
        found = [self._cache[family] for family in needed]
        while len(self._cache) > self._capacity:
            self._cache.popitem(last=False)
        return found

    def _compute(self, batch: list[Family]) -> Iterable[tuple[Family, Floats]]:
        tester, ranks = self._tester, self._tester.job.ranks
        widths = np.array([len(self.candidates[child]) for child, _ in batch])
        children = np.array([child for child, _ in batch])
        search = Search.given_each(Lists.of([sorted(parents) for _, parents in batch]), children)
        mine = np.arange(len(batch))
        if ranks.size > 1:
            mine = tester.job.share(Load.of(tester.backend.search_seconds(search, widths))).item
        with tester.computing():
            gains = self._gains(children[mine], search.pools.take(mine)) if len(mine) else np.zeros(0)
        order, gains = ranks.concatenate(mine), ranks.concatenate(gains)
        start = offsets(widths[order]).tolist()
        return ((batch[item], gains[start[i] : start[i + 1]].copy()) for i, item in enumerate(order.tolist()))

    def _gains(self, children: Ints, parents: Lists) -> Floats:
        """The rows, end to end. One request holds an item per family that may grow, and one per parent."""
        candidates = Lists.of([self.candidates[child] for child in children.tolist()])
        grows, family = parents.sizes < self._max_parents, parents.rows
        joining = candidates if grows.all() else candidates.keep(np.repeat(grows, candidates.sizes))
        sets = parents.followed_by(parents.take(family).without(parents.members))
        tested = joining.followed_by(Lists.singles(parents.members))
        search = Search.given_each(sets, np.concatenate([children, children[family]]))
        found = self._score.gains(self._tester.backend.lowest(search, tested), sets.sizes, tested.sizes)
        gains, leaving = found[: len(joining.members)], found[len(joining.members) :]
        if joining is not candidates:
            gains = np.full(len(candidates.members), -np.inf)
            gains[np.repeat(grows, candidates.sizes)] = found[: len(joining.members)]
        if self._has_priors:
            gains[~self._tester.priors.allows(candidates.members, children[candidates.rows])] = -np.inf
            leaving[self._required.holds(children[family], parents.members)] = -np.inf
        at = [self.candidates[child].searchsorted(parents.row(i)) for i, child in enumerate(children.tolist())]
        gains[candidates.start[family] + np.concatenate(at)] = np.where(leaving > -np.inf, -leaving, -np.inf)
        return gains
