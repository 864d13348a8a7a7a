"""The five learners that find each variable's neighbourhood on its own, then join them."""

from collections.abc import Callable

import numpy as np

from gpubn.arrays import Ints, Lists, offsets
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import Search
from gpubn.constraint import grow
from gpubn.constraint.shrink import correct_symmetry, neighbours_from_blankets, shrink_blankets, shrink_neighbours
from gpubn.constraint.tester import Tester
from gpubn.parallel.checkpoint import Record

ChooseForBlanket = Callable[[Tester, Lists, Ints], tuple[Ints, Ints]]
ChooseNeighbour = Callable[[Tester, Lists, Ints, Candidates], tuple[Candidates, Ints, Ints]]

MARGINAL_PASSES = 30  # a first guess at a target's cost; the job measures the rest


def gs(tester: Tester) -> Lists:
    """Grow-Shrink (Margaritis and Thrun 1999)."""
    return _by_blankets(tester, lambda targets: _grow_then_shrink(tester, targets, grow.first_given_blanket))


def iamb(tester: Tester) -> Lists:
    """Incremental association (Tsamardinos, Aliferis and Statnikov 2003)."""
    return _by_blankets(tester, lambda targets: _grow_then_shrink(tester, targets, grow.strongest_given_blanket))


def inter_iamb(tester: Tester) -> Lists:
    """IAMB with a shrink after every addition."""
    return _by_blankets(tester, lambda targets: _grow_and_shrink(tester, targets))


def mmpc(tester: Tester) -> Lists:
    """Max-min parents and children (Tsamardinos, Brown and Aliferis 2006)."""
    return _by_neighbours(tester, grow.max_min)


def si_hiton_pc(tester: Tester) -> Lists:
    """Semi-interleaved HITON-PC (Aliferis et al. 2010)."""
    return _by_neighbours(tester, grow.strongest_marginal)


def _by_blankets(tester: Tester, find_blankets: Callable[[Ints], Lists]) -> Lists:
    return neighbours_from_blankets(tester, correct_symmetry(tester, _for_all_targets(tester, find_blankets)))


def _by_neighbours(tester: Tester, choose: ChooseNeighbour) -> Lists:
    def find_members(targets: Ints) -> Lists:
        members, live = Lists.empty(tester.n_variables), Candidates.everyone(tester.n_variables, targets)
        while len(targets):
            live, targets, added = choose(tester, members, targets, live)
            members, live = members.append(targets, added), live.without(targets, added)
        return members

    return correct_symmetry(tester, shrink_neighbours(tester, _for_all_targets(tester, find_members)))


def _for_all_targets(tester: Tester, find: Callable[[Ints], Lists]) -> Lists:
    n = tester.n_variables

    def find_block(block: range) -> Record:
        lists = find(np.arange(block.start, block.stop))
        return {"sizes": lists.sizes[block.start : block.stop], "members": lists.members}

    marginal = tester.backend.search_seconds(Search.given_all(Lists.empty(n), np.zeros(1, np.int64)), np.array([n]))
    with tester.job.phase("grow"):
        found = tester.job.in_blocks("skeleton, variables grown", n, MARGINAL_PASSES * marginal[0], find_block)
    return Lists(offsets(found["sizes"]), found["members"])


def _grow_then_shrink(tester: Tester, targets: Ints, choose: ChooseForBlanket) -> Lists:
    blankets, growing = Lists.empty(tester.n_variables), targets
    while len(growing):
        growing, added = choose(tester, blankets, growing)
        blankets = blankets.append(growing, added)
    return shrink_blankets(tester, blankets, targets)


def _grow_and_shrink(tester: Tester, targets: Ints) -> Lists:
    """A target also stops when a shrink leaves it with a set that it had before."""
    blankets = Lists.empty(tester.n_variables)
    seen = {(target, frozenset[int]()) for target in targets.tolist()}
    while len(targets):
        targets, added = grow.strongest_given_blanket(tester, blankets, targets)
        blankets = shrink_blankets(tester, blankets.append(targets, added), targets)
        start, members = blankets.start.tolist(), blankets.members.tolist()
        states = [(target, frozenset(members[start[target] : start[target + 1]])) for target in targets.tolist()]
        targets = targets[np.array([state not in seen for state in states], np.bool_)]
        seen.update(states)
    return blankets
