"""The evidence for X -> Z <- Y, from fresh tests on the final skeleton, whichever learner found that."""

import numpy as np

from gpubn.arrays import Ints, Lists, expand, run_starts
from gpubn.constraint.eliminate import subsets_of
from gpubn.constraint.priors import Priors
from gpubn.constraint.tester import Tester
from gpubn.parallel.checkpoint import Record

LARGEST_SET = 5


def find_colliders(tester: Tester, skeleton: Lists) -> Ints:
    """Rows of (X, Z, Y), the most certain first.

    Z is a collider if no set that holds it separates X and Y, and some set without it comes closer to doing so.
    """
    x, y, middles = _unshielded_pairs(skeleton, tester.priors)
    largest = LARGEST_SET if tester.max_conditioning is None else min(LARGEST_SET, tester.max_conditioning)

    def weigh(block: range) -> Record:
        pairs = np.arange(block.start, block.stop)
        return _weigh(tester, skeleton, x[pairs], y[pairs], middles.take(pairs), largest)

    seconds_each = 50 * tester.backend.test_seconds(np.array([2]))[0]
    found = tester.job.in_blocks("orientation, pairs tested", len(x), seconds_each, weigh)
    within, without = found["within"], found["without"]
    triples = np.stack([x[middles.rows], middles.members, y[middles.rows]], axis=1)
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


def _weigh(tester: Tester, skeleton: Lists, x: Ints, y: Ints, middles: Lists, largest: int) -> Record:
    """Try the subsets of both ends' neighbours by size, up to one size past the first that separates the pair."""
    within, without = np.full((2, len(middles.members)), -np.inf)
    pairs, separated = np.arange(len(x)), np.zeros(len(x), np.bool_)
    pools = tester.priors.pools(skeleton)
    for size in range(largest + 1):
        n_sides = 2 if size else 1
        both = np.tile(pairs, n_sides)
        ends, partners = (np.concatenate([a[pairs], b[pairs]][:n_sides]) for a, b in ((x, y), (y, x)))
        search = subsets_of(pools, size, size).take(ends)
        if not (search.first < search.end).any():
            break
        weakest = tester.weakest(search, partners, middles.take(both))
        side, position = expand(middles.sizes[both])
        probe = middles.start[both][side] + position
        np.maximum.at(within, probe, weakest.within)
        np.maximum.at(without, probe, weakest.without)
        # Once a set with Z separates the pair, no later test can make Z a collider.
        undecided = np.bincount(middles.rows[within <= tester.backend.log_alpha], minlength=len(x)) > 0
        pairs = pairs[(undecided & ~separated)[pairs]]
        separated[both[weakest.overall > tester.backend.log_alpha]] = True
    return {"within": within, "without": without}
