"""The evidence for X -> Z <- Y, from fresh tests on the final skeleton, whichever learner found that."""

import numpy as np

from gpubn.arrays import Floats, Ints, Lists, expand, run_starts
from gpubn.backends.interface import Search
from gpubn.constraint.priors import Priors
from gpubn.constraint.tester import Tester
from gpubn.parallel.checkpoint import Record

LARGEST_SET = 5
_SETS_PER_PAIR = 50  # a first guess; the job measures the rest


def find_colliders(tester: Tester, skeleton: Lists) -> Ints:
    """Rows of (X, Z, Y), the most certain first.

    Z is a collider if no set that holds it separates X and Y, and some set without it comes closer to doing so.
    """
    x, y, middles = _unshielded_pairs(skeleton, tester.priors)
    largest = LARGEST_SET if tester.max_conditioning is None else min(LARGEST_SET, tester.max_conditioning)

    triples, pools = (
        np.stack([x[middles.rows], middles.members, y[middles.rows]], axis=1),
        tester.priors.pools(skeleton),
    )

    def weigh(block: range) -> Record:
        return _weigh(tester, pools, triples[middles.start[block.start] : middles.start[block.stop]], largest)

    found = tester.job.in_blocks(
        "orientation, pairs tested", len(x), _SETS_PER_PAIR * tester.marginal_seconds(1), weigh
    )
    within, without = found["within"], found["without"]
    collides = (within <= tester.backend.log_alpha) & (within < without)
    triples, lead = triples[collides], within[collides] - without[collides]
    return triples[np.lexsort((*triples.T[::-1], lead))]


def _unshielded_pairs(skeleton: Lists, priors: Priors) -> tuple[Ints, Ints, Lists]:
    """The non-adjacent pairs X < Y with common neighbours, and a list of those per pair.

    Where the priors forbid either arc, or leave Z no child anyway, there is nothing to find out.
    """
    arms = skeleton.keep(priors.allows(skeleton.members, skeleton.rows) & priors.regulator[skeleton.rows])
    rows = arms.rows
    arm, position = expand(arms.sizes[rows])
    x, z, y = arms.members[arm], rows[arm], arms.members[arms.start[rows[arm]] + position]
    open_ = (x < y) & ~skeleton.holds(x, y)
    pair = x[open_].astype(np.int64) << 32 | y[open_]
    order = np.argsort(pair, kind="stable")
    firsts = run_starts(pair[order])
    x, y = np.divmod(pair[order][firsts], 2**32)
    return x, y, Lists(np.append(firsts, len(pair)), z[open_][order].astype(np.int32))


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
