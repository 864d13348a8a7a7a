"""The questions that the phases ask about independence. Each is shared between the ranks, and all get the answer."""

import contextlib
from collections.abc import Iterator

import numpy as np

from gpubn.arrays import Bools, Floats, Ints, Lists, offsets, run_starts
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import Backend, Search, Shortlists, rough_limit
from gpubn.constraint.priors import Priors
from gpubn.parallel.job import Job
from gpubn.parallel.partition import Load, split, split_in_batches

LONGEST_ITEM_SECONDS = 0.05  # heavier items are split, so that threads can share them and signals get through
RESULTS_PER_BATCH = 2**18


def _longest(n_sets: Ints, seconds: Floats) -> Ints:
    return np.clip(LONGEST_ITEM_SECONDS * n_sets // seconds, 1, n_sets).astype(np.int64)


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

    def largest_set(self, own_limit: int) -> int:
        """For a step that has a limit of its own, besides the user's."""
        return own_limit if self.max_conditioning is None else min(own_limit, self.max_conditioning)

    def marginal_seconds(self, n_candidates: float) -> float:
        """The estimated time of one target against so many candidates, given nothing."""
        marginal = Search.given_each(Lists.empty(1), np.zeros(1, np.int64))
        return self.backend.search_seconds(marginal, np.array([n_candidates], np.int64))[0]

    def for_blankets(self) -> "Tester":
        """The one that decides who enters a Markov blanket."""
        return Tester(self.backend.for_blankets(), self.job, self.max_conditioning, self.priors)

    def eliminate(self, search: Search, candidates: Candidates, mutual: bool = False) -> Candidates:
        """Drop each candidate that one of its target's sets separates from it."""
        mine, _ = self._my_share(search, candidates, parts_per_rank=256, grain=16)  # here a split costs nothing
        with self.computing():
            bits = self.backend.eliminate(mine, candidates, mutual)
        return candidates.with_bits(self.job.ranks.combine(bits, "and"))

    def order(self, targets: Ints, candidates: Candidates) -> tuple[Candidates, Lists]:
        """Drop the marginally independent candidates, and list the others of each of `targets`, strongest first."""
        mine, _ = self._my_share(Search.given_all(Lists.empty(self.n_variables), targets), candidates)
        with self.computing():
            bits, lists = self.backend.order(mine, candidates)
        ranks = self.job.ranks
        lists = Lists(offsets(ranks.concatenate(lists.sizes)), ranks.concatenate(lists.members))
        return candidates.with_bits(ranks.combine(bits, "and")), lists.sorted_by(ranks.concatenate(mine.target))

    def strongest(self, search: Search, candidates: Candidates) -> tuple[Candidates, Ints, Ints]:
        """Eliminate, then find each target's survivor whose largest log p is smallest; ties go to the first.

        Returns the survivors, the targets that have any, and their strongest ones.
        """
        mine, is_part = self._my_share(search, candidates)
        with self.computing():
            bits, listed = self.backend.shortlist(mine, candidates, is_part)
        survivors = candidates.with_bits(self.job.ranks.combine(bits, "and"))
        targets, members = self._merge(mine, listed, survivors)

        contested = np.bincount(targets)[targets] > 1
        log_p = np.zeros(len(targets))
        if contested.any():
            rivals = Lists.from_pairs(self.n_variables, targets[contested], members[contested]).take(search.target)
            log_p[contested] = self.weakest(search, rivals)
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

    def weakest(self, search: Search, candidates: Lists) -> Floats:
        """The largest log p of each item's candidates, exactly; -inf where no set decides anything.

        At equal df the lowest statistic has the largest p, so most items need one p-value per candidate and size.
        """
        found, counts = np.full(len(candidates.members), -np.inf), candidates.sizes
        item, sized = search.by_size(counts > 0)
        n_sets, seconds = sized.end - sized.first, self.backend.search_seconds(sized, counts[item])
        share = self.job.share(Load.of(seconds, n_sets))
        longest = np.where(self._have_one_df(sized), _longest(n_sets, seconds), 1)[share.item]
        with self.computing():
            for parts in split_in_batches(share, longest, counts[item[share.item]], RESULTS_PER_BATCH):
                start, at = candidates.locate(item[parts.item])
                lowest = self.backend.lowest(sized.cut(*parts), Lists(start, candidates.members[at]))
                np.maximum.at(found, at, self.backend.log_p(lowest))
        return self.job.ranks.combine(found, "max")

    def _have_one_df(self, search: Search) -> Bools:
        """For items with sets of one size."""
        classes = self.backend.df_classes()[search.pools.members]
        n_changes, first = np.append(offsets(classes[1:] != classes[:-1]), 0), search.pool_start
        return n_changes[first] == n_changes[first + np.maximum(search.n_free - 1, 0)]

    def _my_share(self, search: Search, candidates: Candidates, **splitting: int) -> tuple[Search, Bools]:
        """This rank's items, and which of them cover only part of their target's sets."""
        counts, n_sets = candidates.counts()[search.target], search.end - search.first
        seconds = self.backend.search_seconds(search, counts)
        block = self.job.block or range(self.n_variables)
        home = np.clip((search.target - block.start) / max(len(block), 1), 0, 0.999999)
        share = self.job.share(Load(seconds, n_sets, counts, home, **splitting))
        item, first, end = split(share, _longest(n_sets, seconds)[share.item])
        return search.cut(item, first, end), end - first < n_sets[item]

    @contextlib.contextmanager
    def computing(self) -> Iterator[None]:
        tests_before = self.backend.tests_run
        with self.job.computing():
            yield
        self.job.book(tests=self.backend.tests_run - tests_before)
