"""The evidence for X -> Z <- Y, from fresh tests on the final skeleton, whichever learner found that."""

import numpy as np

from gpubn.arrays import Floats, Ints, Lists, expand, run_starts
from gpubn.backends.interface import Search
from gpubn.constraint.priors import Priors
from gpubn.constraint.tester import Tester
from gpubn.parallel.checkpoint import Record

LARGEST_SET = 5
_SETS_PER_TRIPLE = 50  # a first guess; the job measures the rest


def find_colliders(tester: Tester, skeleton: Lists) -> Ints:
    """Rows of (X, Z, Y), the most certain first.

    Z is a collider if no set that holds it separates X and Y, and some set without it comes closer to doing so.
    """
    triples, pools = _unshielded_triples(skeleton, tester.priors), tester.priors.pools(skeleton)
    largest = tester.largest_set(LARGEST_SET)
    found, waiting = np.empty((2, len(triples))), np.arange(len(triples))
    if saved := tester.job.checkpoint.recall("orientation, pairs tested"):  # by 0.1.0, in the order of X, Y and Z
        done = np.lexsort((triples[:, 2], triples[:, 0]))[: len(saved["within"])]
        found[:, done], waiting = [saved["within"], saved["without"]], np.setdiff1d(waiting, done)

    def weigh(block: range) -> Record:
        return _weigh(tester, pools, triples[waiting[block.start : block.stop]], largest)

    seconds_each = _SETS_PER_TRIPLE * tester.marginal_seconds(1)
    weighed = tester.job.in_blocks("orientation, triples tested", len(waiting), seconds_each, weigh)
    found[:, waiting] = weighed["within"], weighed["without"]
    within, without = found
    collides = (within <= tester.backend.log_alpha) & (within < without)
    triples, lead = triples[collides], within[collides] - without[collides]
    return triples[np.lexsort((*triples.T[::-1], lead))]


def _unshielded_triples(skeleton: Lists, priors: Priors) -> Ints:
    """Rows of (X, Z, Y) for non-adjacent X < Y. They come by Z, which keeps those that share an arm together.

    Where the priors forbid either arc, or leave Z no child anyway, there is nothing to find out.
    """
    arms = skeleton.keep(priors.allows(skeleton.members, skeleton.rows) & priors.regulator[skeleton.rows])
    rows = arms.rows
    arm, position = expand(arms.sizes[rows])
    x, z, y = arms.members[arm], rows[arm], arms.members[arms.start[rows[arm]] + position]
    return np.column_stack([x, z, y])[(x < y) & ~skeleton.holds(x, y)]


def _weigh(tester: Tester, pools: Lists, triples: Ints, largest: int) -> Record:
    """Try the subsets of both ends' neighbours by size, up to one size past the first that separates the pair."""
    within, without = np.full((2, len(triples)), -np.inf)
    waiting, log_alpha = np.arange(len(triples)), tester.backend.log_alpha
    for size in range(largest + 1):
        separated = without > log_alpha
        if size and len(waiting):
            within[waiting] = np.maximum(within[waiting], _weakest(tester, pools, triples[waiting], size, True))
            waiting = waiting[within[waiting] <= log_alpha]  # no later test can make the others colliders
        if len(waiting):
            without[waiting] = np.maximum(without[waiting], _weakest(tester, pools, triples[waiting], size, False))
        waiting = waiting[~separated[waiting] & (pools.sizes[triples[waiting][:, ::2]].max(1) > size)]
    return {"within": within, "without": without}


def _weakest(tester: Tester, pools: Lists, triples: Ints, size: int, with_middle: bool) -> Floats:
    """Each triple's largest log p over the sets of one size. The triples that share an arm share their sets."""
    ends, middles, partners = np.vstack([triples, triples[:, ::-1]] if size else [triples]).T
    order = np.lexsort((partners, middles, ends))
    firsts = run_starts(ends[order] << 32 | middles[order])
    end, middle = ends[order[firsts]], middles[order[firsts]]
    sets = pools.take(end).without(middle)
    sets = sets.append(np.arange(len(end)), middle) if with_middle else sets
    search = Search.given_subsets(sets, end, size - with_middle, size - with_middle, n_fixed=int(with_middle))
    log_p = np.empty(len(order))
    log_p[order] = tester.weakest(search, Lists(np.append(firsts, len(order)), partners[order].astype(np.int32)))
    return log_p.reshape(-1, len(triples)).max(0)
