"""The phases that take members out again: shrink, symmetry correction, and neighbours from blankets."""

import numpy as np

from gpubn.arrays import Ints, Lists, expand, run_starts
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import Search
from gpubn.constraint.eliminate import eliminate, subsets_of
from gpubn.constraint.tester import Tester


def shrink_blankets(tester: Tester, blankets: Lists, targets: Ints) -> Lists:
    """One pass in order of insertion; a member goes at once if it is independent of the target given the rest.

    All positions are tested together. Where a member goes, the tests after it are void, and are run again.
    """
    position = np.zeros_like(targets)
    with tester.job.phase("shrink"):
        while len(targets):
            run, step = expand(blankets.sizes[targets] - position)
            target, tested = targets[run], position[run] + step
            at = blankets.start[target] + tested
            rest = blankets.take(target).without(blankets.members[at])
            log_p = tester.weakest(Search.given_each(rest, target), Lists.singles(blankets.members[at]))
            optional = ~tester.required.holds(target, blankets.members[at])
            independent = np.flatnonzero((log_p > tester.backend.log_alpha) & optional)
            leaving = independent[run_starts(target[independent])]
            stays = np.ones(len(blankets.members), np.bool_)
            stays[at[leaving]] = False
            blankets, targets, position = blankets.keep(stays), target[leaving], tested[leaving]
    return blankets


def _inseparable(tester: Tester, name: str, lists: Lists, pairs: Candidates) -> Candidates:
    with tester.job.phase(name.partition(" of ")[0]):
        search = subsets_of(tester.priors.pools(lists), 0, tester.max_conditioning)
        return eliminate(tester, f"skeleton, {name}", search, pairs, mutual=False)


def shrink_neighbours(tester: Tester, name: str, members: Lists, targets: Ints) -> Lists:
    """Drop each member that a subset of the others separates from the target.

    Variables that may not be parents are in no pool, so they wait until here, and are tested all at once.
    """
    required, regulator = tester.required, tester.priors.regulator
    pairs = members.keep(~required.holds(members.rows, members.members))
    if not regulator.all():
        waiting = tester.priors.open_pairs(targets, among=~regulator).to_lists()
        pairs = pairs.append(waiting.rows, waiting.members)
    kept = _inseparable(tester, name, members, Candidates.from_lists(pairs)).to_lists()
    return kept.append(*required.pairs_of(targets))


def correct_symmetry(tester: Tester, lists: Lists) -> Lists:
    """Keep the pairs that list each other."""
    with tester.job.phase("symmetry correction"):
        return lists.keep(lists.holds(lists.members, lists.rows))


def neighbours_from_blankets(tester: Tester, blankets: Lists) -> Lists:
    """Drop the pairs that are separable within the smaller of their blankets, or within either if they tie."""
    rows, sizes = blankets.rows, blankets.sizes
    required = tester.required.holds(rows, blankets.members)
    allowed = tester.priors.allows(rows, blankets.members) | tester.priors.allows(blankets.members, rows)
    searched = (sizes[rows] <= sizes[blankets.members]) & allowed & ~required
    survivors = _inseparable(
        tester, "neighbours from blankets", blankets, Candidates.from_lists(blankets.keep(searched))
    )
    return correct_symmetry(tester, blankets.keep(allowed & (~searched | survivors.holds(rows, blankets.members))))
