"""The questions that the phases ask about independence. Each is shared between the ranks, and all get the answer."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Bools, Floats, Ints, Lists, expand, offsets, run_starts
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import Backend, Search, Shortlists, Tests, rough_limit
from gpubn.backends.subsets import subset_positions, subset_sizes
from gpubn.constraint.priors import Priors
from gpubn.parallel.job import Job
from gpubn.parallel.partition import Load, parts_between, split

LONGEST_ITEM_SECONDS = 0.05  # heavier items are split, so that threads can share them and signals get through
TESTS_PER_BATCH = 2**18


class Weakest(NamedTuple):
    """Largest log p-values, or -inf where no set qualifies."""

    overall: Floats  # per pair
    within: Floats  # per probe, over the sets that hold it
    without: Floats  # per probe, over the others


class Tester:
    __test__ = False

    def __init__(
        self, backend: Backend, job: Job, max_conditioning: int | None = None, priors: Priors | None = None
    ) -> None:
        self.backend, self.job = backend, job
        self.max_conditioning = max_conditioning
        self.n_variables = backend.n_variables
        self.priors = priors or Priors.none(self.n_variables)
        self.required = self.priors.partners

    def for_blankets(self) -> "Tester":
        """The one that decides who enters a Markov blanket."""
        return Tester(self.backend.for_blankets(), self.job, self.max_conditioning, self.priors)

    def eliminate(self, search: Search, candidates: Candidates, mutual: bool = False) -> Candidates:
        """Drop each candidate that one of its target's sets separates from it."""
        mine, _ = self._my_share(search, candidates, parts_per_rank=256, grain=16)  # here a split costs nothing
        with self._computing():
            bits = self.backend.eliminate(mine, candidates, mutual)
        return candidates.with_bits(self.job.ranks.combine(bits, "and"))

    def order(self, targets: Ints, candidates: Candidates) -> tuple[Candidates, Lists]:
        """Drop the marginally independent candidates, and list the others of each of `targets`, strongest first."""
        mine, _ = self._my_share(Search.given_all(Lists.empty(self.n_variables), targets), candidates)
        with self._computing():
            bits, lists = self.backend.order(mine, candidates)
        ranks = self.job.ranks
        lists = Lists(offsets(ranks.concatenate(lists.sizes)), ranks.concatenate(lists.members))
        return candidates.with_bits(ranks.combine(bits, "and")), lists.sorted_by(ranks.concatenate(mine.target))

    def strongest(self, search: Search, candidates: Candidates) -> tuple[Candidates, Ints, Ints]:
        """Eliminate, then find each target's survivor whose largest log p is smallest; ties go to the first.

        Returns the survivors, the targets that have any, and their strongest ones.
        """
        mine, is_part = self._my_share(search, candidates)
        with self._computing():
            bits, listed = self.backend.shortlist(mine, candidates, is_part)
        survivors = candidates.with_bits(self.job.ranks.combine(bits, "and"))
        targets, members = self._merge(mine, listed, survivors)

        contested = np.bincount(targets)[targets] > 1
        log_p = np.zeros(len(targets))
        if contested.any():
            pairs = search.take(np.searchsorted(search.target, targets[contested]))
            log_p[contested] = self.weakest(pairs, members[contested]).overall
        winners = np.lexsort((members, log_p, targets))[run_starts(targets)]
        return survivors, targets[winners], members[winners]

    def _merge(self, mine: Search, listed: Shortlists, survivors: Candidates) -> tuple[Ints, Ints]:
        """Join the shortlists of all ranks and parts into one per target, as ascending pairs."""
        pairs = self.job.ranks.concatenate(mine.target[listed.lists.rows] << 32 | listed.lists.members)
        scores = self.job.ranks.concatenate(listed.rough_log_p).astype(np.float64)
        order = np.argsort(pairs)
        firsts = run_starts(pairs[order])
        targets, members = np.divmod(pairs[order][firsts], 2**32)
        scores = np.where(survivors.holds(targets, members), np.maximum.reduceat(scores[order], firsts), np.inf)
        scores[scores == -np.inf] = np.inf  # no test decided anything, which is no reason to add a candidate
        best = np.zeros(self.n_variables)
        np.minimum.at(best, targets, scores)
        close = scores <= rough_limit(best[targets])
        return targets[close], members[close]

    def log_p(self, tests: Tests) -> Floats:
        mine = self.job.share(Load.of(self.backend.test_seconds(tests.given.sizes))).item
        with self._computing():
            log_p = self.backend.log_p(tests.take(mine))
        return self.job.gather(mine, log_p)

    def weakest(self, search: Search, partners: Ints, probes: Lists | None = None) -> Weakest:
        """Test each item's target against one partner, exactly. `probes` lists variables per item."""
        probes = probes or Lists.empty(len(partners))
        n_sets, n_probes = search.end - search.first, len(probes.members)
        largest = search.n_fixed + subset_sizes(self.n_variables, search.n_free, search.end - 1)[0]
        share = self.job.share(Load.of(n_sets * self.backend.test_seconds(largest), n_sets))
        found = np.full(len(partners) + 2 * n_probes, -np.inf)
        lengths = share.end - share.first
        with self._computing():
            for first in range(0, lengths.sum(), TESTS_PER_BATCH):
                batch = parts_between(lengths, first, first + TESTS_PER_BATCH)
                part, step = expand(batch.end - batch.first)
                item = share.item[batch.item][part]
                number = search.first[item] + (share.first[batch.item] + batch.first)[part] + step
                for chosen, given in self._sets(search, item, number):
                    allowed = (given != partners[chosen, None]).all(1)
                    chosen, given = chosen[allowed], given[allowed]
                    sets = Lists(np.arange(len(given) + 1) * given.shape[1], given.ravel())
                    log_p = self.backend.log_p(Tests(search.target[chosen], partners[chosen], sets))
                    np.maximum.at(found, chosen, log_p)
                    test, position = expand(probes.sizes[chosen])
                    probe = probes.start[chosen][test] + position
                    absent = (given[test] != probes.members[probe, None]).all(1)
                    np.maximum.at(found, len(partners) + probe + absent * n_probes, log_p[test])
        return Weakest(*np.split(self.job.ranks.combine(found, "max"), [len(partners), len(partners) + n_probes]))

    def _sets(self, search: Search, item: Ints, number: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Spell out numbered sets. Yields items, and a matrix of their sets, for one shape of set at a time."""
        n_free, n_fixed = search.n_free[item], search.n_fixed[item]
        size, rank = subset_sizes(self.n_variables, n_free, number)
        shape = n_fixed << 8 | size
        for wanted in np.flatnonzero(np.bincount(shape)):
            alike = np.flatnonzero(shape == wanted)
            free = subset_positions(self.n_variables, int(wanted & 255), rank[alike])
            positions = np.hstack([free, n_free[alike, None] + np.arange(wanted >> 8)])
            yield item[alike], search.pools.members[search.pools.start[search.target[item[alike]], None] + positions]

    def _my_share(self, search: Search, candidates: Candidates, **splitting: int) -> tuple[Search, Bools]:
        """This rank's items, and which of them cover only part of their target's sets."""
        counts, n_sets = candidates.counts()[search.target], search.end - search.first
        seconds = self.backend.search_seconds(search, counts)
        block = self.job.block or range(self.n_variables)
        home = np.clip((search.target - block.start) / max(len(block), 1), 0, 0.999999)
        share = self.job.share(Load(seconds, n_sets, counts, home, **splitting))
        longest = np.clip(LONGEST_ITEM_SECONDS * n_sets // seconds, 1, n_sets).astype(np.int64)
        item, first, end = split(share, longest[share.item])
        mine = search.take(item)
        return mine._replace(first=mine.first + first, end=mine.first + end), end - first < n_sets[item]

    @contextlib.contextmanager
    def _computing(self) -> Iterator[None]:
        tests_before = self.backend.tests_run
        with self.job.computing():
            yield
        self.job.book(tests=self.backend.tests_run - tests_before)
