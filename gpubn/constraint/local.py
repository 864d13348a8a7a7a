"""The five learners that find each variable's neighbourhood on its own, then join them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpubn.arrays import Ints, Lists
from gpubn.backends.candidates import Candidates
from gpubn.constraint import grow
from gpubn.constraint.eliminate import subsets_of
from gpubn.constraint.shrink import correct_symmetry, neighbours_from_blankets, shrink_blankets, shrink_neighbours
from gpubn.constraint.tester import Tester
from gpubn.options import Algorithm
from gpubn.parallel.checkpoint import Record

ChooseForBlanket = Callable[[Tester, Lists, Ints], tuple[Ints, Ints]]
ChooseNeighbour = Callable[[Tester, Lists, Ints, Candidates], tuple[Candidates, Ints, Ints]]

MARGINAL_PASSES = 30  # a first guess at a target's cost; the job measures the rest


def learn_skeleton(tester: Tester, algorithm: Algorithm) -> Lists:
    found = correct_symmetry(tester, _neighbourhoods(tester, algorithm, np.arange(tester.n_variables), ""))
    return neighbours_from_blankets(tester, found) if algorithm in BLANKET_FINDERS else found


def learn_around(tester: Tester, algorithm: Algorithm, targets: Ints) -> Lists:
    """The blankets or neighbours of a few variables. The symmetry needs only their members' lists too."""
    first = _neighbourhoods(tester, algorithm, targets, " of the targets")
    second = _neighbourhoods(
        tester, algorithm, np.setdiff1d(first.members.astype(np.int64), targets), " of their members"
    )
    both = correct_symmetry(tester, first.append(second.rows, second.members))
    return both.keep(np.isin(both.rows, targets))


def _neighbourhoods(tester: Tester, algorithm: Algorithm, targets: Ints, whose: str) -> Lists:
    n = tester.n_variables

    def grow_block(block: range) -> Record:
        chosen = targets[block.start : block.stop]
        lists = (BLANKET_FINDERS | NEIGHBOUR_FINDERS)[algorithm](tester, chosen)
        return {"sizes": lists.sizes[chosen], "members": lists.members}

    seconds_each = MARGINAL_PASSES * tester.marginal_seconds(n)
    with tester.job.phase("grow"):
        found = tester.job.in_blocks(f"skeleton, variables grown{whose}", len(targets), seconds_each, grow_block)
    lists = Lists.from_pairs(n, np.repeat(targets, found["sizes"]), found["members"])
    return lists if algorithm in BLANKET_FINDERS else shrink_neighbours(tester, f"shrink{whose}", lists, targets)


def _start(tester: Tester, targets: Ints) -> Lists:
    """A required pair starts in both variables' lists."""
    return Lists.from_pairs(tester.n_variables, *tester.required.pairs_of(targets))


def _grow_neighbours(tester: Tester, targets: Ints, choose: ChooseNeighbour) -> Lists:
    priors = tester.priors
    members, live = (
        priors.pools(_start(tester, targets)),
        priors.open_pairs(targets, None if priors.regulator.all() else priors.regulator),
    )
    if len(members.members):  # later rounds may try only the subsets with the newest member
        search = subsets_of(members, 1, tester.max_conditioning)
        live = tester.eliminate(search.take(search.first < search.end), live)
    while len(targets):
        live, targets, added = choose(tester, members, targets, live)
        members, live = members.append(targets, added), live.without(targets, added)
    return members


def _grow_then_shrink(tester: Tester, targets: Ints, choose: ChooseForBlanket) -> Lists:
    blankets, growing, admitting = _start(tester, targets), targets, tester.for_blankets()
    while len(growing):
        growing, added = choose(admitting, blankets, growing)
        blankets = blankets.append(growing, added)
    return shrink_blankets(tester, blankets, targets)


def _grow_and_shrink(tester: Tester, targets: Ints) -> Lists:
    """A target also stops when a shrink leaves it with a set that it had before."""
    blankets, admitting = _start(tester, targets), tester.for_blankets()
    seen = {(target, frozenset(blankets.row(target).tolist())) for target in targets.tolist()}
    while len(targets):
        targets, added = grow.strongest_given_blanket(admitting, blankets, targets)
        blankets = shrink_blankets(tester, blankets.append(targets, added), targets)
        start, members = blankets.start.tolist(), blankets.members.tolist()
        states = [(target, frozenset(members[start[target] : start[target + 1]])) for target in targets.tolist()]
        targets = targets[np.array([state not in seen for state in states], np.bool_)]
        seen.update(states)
    return blankets


BLANKET_FINDERS: dict[Algorithm, Callable[[Tester, Ints], Lists]] = {
    "gs": partial(_grow_then_shrink, choose=grow.first_given_blanket),  # Margaritis and Thrun 1999
    "iamb": partial(_grow_then_shrink, choose=grow.strongest_given_blanket),  # Tsamardinos et al. 2003
    "inter-iamb": _grow_and_shrink,
}
NEIGHBOUR_FINDERS: dict[Algorithm, Callable[[Tester, Ints], Lists]] = {
    "mmpc": partial(_grow_neighbours, choose=grow.max_min),  # Tsamardinos et al. 2006
    "si-hiton-pc": partial(_grow_neighbours, choose=grow.strongest_marginal),  # Aliferis et al. 2010
}
