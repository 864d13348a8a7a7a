"""The phases that take members out again: shrink, symmetry correction, and neighbours from blankets."""

import numpy as np

from gpubn.arrays import Ints, Lists, expand, run_starts
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import Tests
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
            whole = blankets.take(target)
            rest = whole.keep(whole.members != blankets.members[at][whole.rows])
            independent = np.flatnonzero(
                tester.log_p(Tests(target, blankets.members[at], rest)) > tester.backend.log_alpha
            )
            leaving = independent[run_starts(target[independent])]
            stays = np.ones(len(blankets.members), np.bool_)
            stays[at[leaving]] = False
            blankets, targets, position = blankets.keep(stays), target[leaving], tested[leaving]
    return blankets


def _inseparable(tester: Tester, name: str, pools: Lists, pairs: Lists) -> Candidates:
    with tester.job.phase(name):
        search = subsets_of(pools, 0, tester.max_conditioning)
        return eliminate(tester, f"skeleton, {name}", search, Candidates.from_lists(pairs), mutual=False)


def shrink_neighbours(tester: Tester, members: Lists) -> Lists:
    """Drop each member that a subset of the others separates from the target."""
    return _inseparable(tester, "shrink", members, members).to_lists()


def correct_symmetry(tester: Tester, lists: Lists) -> Lists:
    """Keep the pairs that list each other."""
    with tester.job.phase("symmetry correction"):
        return lists.keep(lists.holds(lists.members, lists.rows))


def neighbours_from_blankets(tester: Tester, blankets: Lists) -> Lists:
    """Drop the pairs that are separable within the smaller of their blankets, or within either if they tie."""
    rows, sizes = blankets.rows, blankets.sizes
    searched = sizes[rows] <= sizes[blankets.members]
    survivors = _inseparable(tester, "neighbours from blankets", blankets, blankets.keep(searched))
    return correct_symmetry(tester, blankets.keep(~searched | survivors.holds(rows, blankets.members)))
