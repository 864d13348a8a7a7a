"""Random requests, answered by a back end and by plain code."""

import math

import numpy as np
import pytest

from gpubn.arrays import Lists
from gpubn.backends.candidates import Candidates
from gpubn.backends.interface import ROUGH_MARGIN, ROUGH_SLOPE, Search, rough_limit
from gpubn.constraint.tester import Tester
from gpubn.parallel.job import Job


def random_request(n, seed, pools_are_candidates):
    rng = np.random.default_rng(seed)
    targets = np.sort(rng.choice(n, 7, replace=False))
    pools = [rng.permutation(np.delete(np.arange(n), x))[: rng.integers(0, 7)] for x in targets]
    sizes = np.array([len(pool) for pool in pools])
    pools = Lists.from_pairs(n, np.repeat(targets, sizes), np.concatenate(pools))
    n_fixed = rng.integers(0, np.minimum(sizes, 1) + 1)
    n_sets = np.array([sum(math.comb(free, k) for k in range(3)) for free in sizes - n_fixed])
    first = rng.integers(0, n_sets) * rng.integers(0, 2, 7)
    wanted = (rng.random((n, n)) < rng.choice([0.2, 1], (n, 1))) & ~np.eye(n, dtype=bool)
    wanted[pools.rows, pools.members] = pools_are_candidates
    candidates = Candidates.from_lists(Lists.from_pairs(n, *np.nonzero(wanted)))
    return Search(pools, targets, targets, n_fixed, first, rng.integers(first + 1, n_sets + 1)), candidates


def single_tests(chosen):
    """From rows of x, y and the set."""
    x, y = np.array([row[:2] for row in chosen]).T
    return Search.given_each(Lists.of([row[2:] for row in chosen]), x), Lists.singles(y)


def log_p_of(backend, request):
    return backend.log_p(backend.lowest(*request))


def check_searches(fast, reference):
    search, candidates = random_request(fast.n_variables, 0, pools_are_candidates=True)
    expected = reference.eliminate(search, candidates, False)
    assert (expected != candidates.bits).any()
    assert (fast.eliminate(search, candidates, False) == expected).all()
    lists = candidates.to_lists().take(search.target)
    assert Tester(fast, Job()).weakest(search, lists) == pytest.approx(
        reference.lowest(search, lists), rel=1e-7, abs=1e-7
    )

    search, candidates = random_request(fast.n_variables, 1, pools_are_candidates=False)
    keep_all = np.arange(7) % 2 == 0
    bits, listed = fast.shortlist(search, candidates, keep_all)
    assert (bits == reference.eliminate(search, candidates, False)).all()
    for item, scores in enumerate(reference.weakest(search, candidates)):
        dependent = {y: log_p for y, log_p in scores.items() if log_p <= reference.log_alpha}
        members, rough = listed.lists.row(item), listed.rough_log_p[listed.lists.rows == item]
        exact = np.array([dependent[y] for y in members])
        assert (np.abs(rough - exact) <= (ROUGH_MARGIN - ROUGH_SLOPE * exact) / 2).all()
        if keep_all[item] or not dependent:
            assert sorted(members) == sorted(dependent)
        else:
            assert min(dependent, key=dependent.get) in members
            assert rough.max() <= rough_limit(rough.min()) + 1e-4
