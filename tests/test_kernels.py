"""Every way of counting, on both back ends, against plain code, at awkward sizes."""

import functools
import math

import numpy as np
import plain
import pytest
from helpers import related_codes
from search_checks import check_searches, log_p_of, single_tests

from gpubn import SetupError
from gpubn.arrays import Lists
from gpubn.backends.candidates import Candidates
from gpubn.backends.cpu import search as cpu
from gpubn.backends.cpu.g2 import CpuG2
from gpubn.backends.cuda.device import using_gpu
from gpubn.backends.cuda.g2 import CudaG2
from gpubn.backends.cuda.plan import Method
from gpubn.backends.interface import ROUGH_MARGIN, Search

pytestmark = pytest.mark.usefixtures("every_gpu_kernel")
BACKENDS = {
    **{
        f"cpu-{name.lower()}": functools.partial(CpuG2, n_threads=2, method=getattr(cpu, name))
        for name in ("PLANES", "MASKS", "SWEEP", "TABLES", "RUNS", "CHEAPEST")
    },
    **{f"cuda-{method.name.lower()}": functools.partial(CudaG2, method=method) for method in Method},
    "cuda-cheapest": CudaG2,
    "cuda-no-tensor-cores": functools.partial(CudaG2, method=Method.LISTED_PLANES, tensor_cores=False),
}
TABLES = {  # levels, rows, share missing
    "ternary": ([3] * 70, 513, 0),
    "tiny": ([3, 2, 3, 3, 2, 3, 3, 3, 3], 31, 0),
    "binary": ([2] * 19, 1025, 0),
    "up-to-four": ([2, 4, 3, 4] * 4, 700, 0),
    "missing": ([3] * 17, 600, 0.15),
    "mixed": ([2, 7, 3, 5, 2, 11, 3, 2, 4], 900, 0),
    "mixed-missing": ([2, 7, 3, 5, 2, 9, 3, 2, 4], 900, 0.1),
    "widest": ([3, 255, 2, 33, 32, 3, 2, 2, 3], 1100, 0.05),
}


@functools.cache
def table(name):
    levels, n_rows, missing = TABLES[name]
    codes, levels = related_codes(levels, n_rows, seed=len(name), missing=missing), np.array(levels)
    test = CpuG2(codes, levels, 0.05, 1)
    return codes, levels, plain.PlainBackend(len(codes), plain.g2_log_p(codes, levels, test.xlogx, test.scale))


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("backend", BACKENDS)
def test_searches(backend, name):
    if backend == "cuda-no-tensor-cores" and name not in ("tiny", "missing"):
        pytest.skip("the fallback replaces one function, which two tables cover")
    codes, levels, reference = table(name)
    fast = BACKENDS[backend](codes, levels, 0.05)
    check_searches(fast, reference)


@pytest.mark.parametrize("name", ["ternary", "mixed-missing"])
@pytest.mark.parametrize("backend", [name for name in BACKENDS if "tensor" not in name])
def test_statistics_are_exact_to_the_last_unit(backend, name):
    """And so is the comparison with the critical value, which is moved to just either side of a known statistic."""
    codes, levels, _ = table(name)
    n, rng = len(codes), np.random.default_rng(5)
    for size in (0, 1, 2, 3):
        x, y, *given = rng.permutation(np.flatnonzero(levels <= 7))[: size + 2].tolist()
        pools = Lists.from_pairs(n, np.full(size, x), np.array(given, np.int64))
        last = np.array([2**size - 1])
        search = Search(pools, np.array([x]), np.array([x]), np.zeros(1, np.int64), last, last + 1)
        pair = Candidates.from_lists(Lists.from_pairs(n, np.array([x]), np.array([y])))
        for excess, survives in ((0, True), (1, False)):
            fast = BACKENDS[backend](codes, levels, 0.05)
            critical, expected = fast._layout.critical, plain.statistic(codes, fast.xlogx, x, y, given)
            critical[:-1] = expected + excess
            assert fast.eliminate(search, pair, False).any() == survives
        assert fast.lowest_integers(search, Lists.singles(np.array([y])))[0, 0] == expected


@pytest.mark.parametrize("backend", ["cpu-cheapest", "cpu-runs", "cuda-cheapest"])
def test_mutual_elimination_and_order(backend):
    codes, levels, reference = table("ternary")
    fast, n = BACKENDS[backend](codes, levels, 0.05), len(codes)
    marginal, everyone = Search.given_all(Lists.empty(n), np.arange(n)), Candidates.everyone(n, np.arange(n))
    bits, pools = fast.order(marginal, everyone)
    assert (bits == reference.eliminate(marginal, everyone, False)).all()
    edges = everyone.with_bits(bits)
    for x, scores in enumerate(reference.weakest(marginal, edges)):
        assert sorted(pools.row(x)) == sorted(scores)
        in_order = np.array([scores[y] for y in pools.row(x)])
        assert (in_order[:-1] <= 0.99 * in_order[1:] + ROUGH_MARGIN).all()

    targets = np.flatnonzero(pools.sizes >= 9)[:12]
    search = Search(pools, targets, targets, targets * 0, targets * 0 + 1, targets * 0 + 10)
    assert (fast.eliminate(search, edges, True) == reference.eliminate(search, edges, True)).all()


@pytest.mark.parametrize("backend", ["cpu-sweep", "cpu-planes", "cuda-sweep", "cuda-listed_planes", "cuda-span_planes"])
def test_many_variables_and_deep_sets(backend):
    """More planes than one tile holds, cells of over 255 rows, and a window of the variables."""
    levels = np.array([3, 2, 3] * 270)
    codes = related_codes(levels, 1300, seed=2)
    fast, tables = BACKENDS[backend](codes, levels, 0.05), BACKENDS["cpu-tables"](codes, levels, 0.05)
    targets = np.array([3, 400, 809])
    pools = Lists.from_pairs(810, np.repeat(targets, [0, 2, 4]), np.array([0, 1, 0, 1, 2, 5]))
    for window in ((0, None), (12, 13)):
        candidates = Candidates.everyone(810, targets, *window)
        expected = tables.eliminate(Search.given_all(pools, targets), candidates, False)
        assert 0 < np.bitwise_count(expected).sum() < candidates.counts().sum()
        assert (fast.eliminate(Search.given_all(pools, targets), candidates, False) == expected).all()


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("backend", ["cpu-cheapest", "cuda-cheapest"])
def test_single_tests(backend, name):
    codes, levels, reference = table(name)
    fast, rng = BACKENDS[backend](codes, levels, 0.05), np.random.default_rng(0)
    chosen = [rng.permutation(len(codes))[: rng.integers(2, 17)] for _ in range(80)]
    tests, found = single_tests(chosen), fast.lowest(*single_tests(chosen))
    dfs = np.array([math.prod([*(levels[c[:2]] - 1).tolist(), *levels[c[2:]].tolist()]) for c in chosen], float)
    expected = np.array([plain.statistic(codes, fast.xlogx, c[0], c[1], c[2:]) for c in chosen])
    assert (counted := dfs <= fast.largest_df).any()
    assert (found.df == dfs * counted).all() and (found.statistic == expected * counted / fast.scale).all()
    assert (fast.log_p(found) == reference.lowest(*tests)).all()


@pytest.mark.parametrize("backend", ["cpu-cheapest", "cuda-cheapest"])
def test_exact_independence_and_large_counts(backend):
    """Products of counts overflow 32 bits from 131,072 rows."""
    a, b = np.indices((2, 2, 32_768), np.uint8)[:2].reshape(2, -1)
    fast = BACKENDS[backend](np.stack([a, b, a]), np.full(3, 2), 0.05)
    assert fast.lowest(*single_tests([[0, 1], [0, 2]])).statistic.tolist() == [0, pytest.approx(131_072 * math.log(2))]


@pytest.mark.parametrize("backend", ["cpu-cheapest", "cuda-cheapest"])
@pytest.mark.parametrize("alpha", [0.05, 0.9])
def test_rough_log_p_keeps_to_its_margin(backend, alpha):
    rng = np.random.default_rng(1)
    levels = np.array([2] + [2, 3, 4, 12] * 20)
    x = rng.integers(2, size=2000)
    strengths = np.geomspace(0.002, 0.95, 80)
    codes = np.array(
        [
            x,
            *(
                np.where(rng.random(2000) < s, x, rng.integers(r, size=2000))
                for s, r in zip(strengths, levels[1:], strict=True)
            ),
        ]
    )
    fast, target = BACKENDS[backend](codes.astype(np.uint8), levels, alpha), np.array([0])
    _, listed = fast.shortlist(
        Search.given_all(Lists.empty(81), target), Candidates.everyone(81, target), np.ones(1, bool)
    )
    members = listed.lists.members
    error = listed.rough_log_p - np.minimum(log_p_of(fast, single_tests([[0, y] for y in members])), -2)
    assert len(members) > 30
    assert np.ptp(error) < ROUGH_MARGIN


@pytest.mark.parametrize("method", Method)
def test_batches_shrink_to_the_free_memory(stand_in, monkeypatch, method):
    codes, levels, reference = table("ternary")
    search, candidates = Search.given_all(Lists.empty(70), np.arange(70)), Candidates.everyone(70, np.arange(70))
    fast = CudaG2(codes, levels, 0.05, method=method)
    assert fast._layout.tiles.size
    monkeypatch.setattr(stand_in, "largest_allocation", 35_000)
    assert (fast.order(search, candidates)[0] == reference.eliminate(search, candidates, False)).all()
    assert fast.batch_bytes < 200_000
    monkeypatch.setattr(stand_in, "largest_allocation", 100)
    with pytest.raises(SetupError, match="too little free memory"), using_gpu(0):
        fast.order(search, candidates)


def test_ranks_on_one_gpu_divide_its_memory(stand_in):
    codes, levels, _ = table("tiny")
    assert CudaG2(codes, levels, 0.05, 0.25).batch_bytes == CudaG2(codes, levels, 0.05).batch_bytes // 4


def test_a_wide_candidate_in_its_own_set_fits_the_scratch():
    codes = np.array([np.arange(200) % 2, np.arange(200) % 32], np.uint8)
    assert CpuG2(codes, np.array([2, 32]), 0.05, 1).largest_table >= 2 * 32 * 32
