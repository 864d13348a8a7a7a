"""The host's share of the G² test, and the small structures that requests are made of."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpubn.arrays import Lists
from gpubn.backends import chi_square, g2, subsets
from gpubn.backends.candidates import Candidates


def test_logarithms_add_exactly():
    table = g2.xlogx_table(5000, 2**36)
    k = np.arange(1, 5001)
    logs = np.concatenate([[0], table[1:] // k])
    for a in range(1, 71):
        assert (logs[a * k[: 5000 // a]] == logs[a] + logs[k[: 5000 // a]]).all()
    assert np.abs(logs[1:] / 2**36 - np.log(k)).max() < 1e-10


@pytest.mark.parametrize("n_rows", [2, 4_000_000, 4_500_000, 50_000_000])
def test_the_scale_leaves_room(n_rows):
    scale = g2.fixed_point_scale(n_rows)
    assert n_rows * math.log(n_rows) * scale < 2**62
    assert (scale == 2**36) == (n_rows <= 4_000_000)


@pytest.mark.parametrize("df", [1, 2, 4, 37, 2916, 1e6])
def test_log_p_never_underflows(df):
    statistics = df + math.sqrt(2 * df) * np.array([0.1, 2, 10, 35, 40, 60, 1e3, 1e5])
    expected = [float(mpmath.log(mpmath.gammainc(df / 2, x / 2, regularized=True))) for x in statistics]
    assert chi_square.log_tail(statistics, np.full(8, float(df))) == pytest.approx(expected, rel=1e-9)


def test_degenerate_tests_have_p_one():
    statistics, dfs = np.array([0, -1e-9, 5, 5, 1e6]), np.array([4, 4, 0, 1e300, np.inf])
    assert chi_square.log_tail(statistics, dfs).tolist() == [0] * 5


@pytest.mark.parametrize(("n_rows", "levels"), [(2, 2), (160, 3), (20_000, 255), (10**7, 2)])
def test_skipped_tests_have_p_one(n_rows, levels):
    df = g2.largest_useful_df(2 * n_rows * math.log(levels)) + 1.0
    assert chi_square.log_tail(np.array([2 * n_rows * math.log(levels)]), np.array([df]))[0] == 0


def test_every_df_has_a_critical_value():
    sets = [given for size in range(11) for given in itertools.combinations_with_replacement([2, 3, 7], size)]
    dfs = {(a - 1) * (b - 1) * math.prod(given) for a in (2, 3, 7) for b in (2, 3, 7) for given in sets}
    assert g2.possible_dfs(np.array([2, 3, 7, 3]), 1000).tolist() == sorted(df for df in dfs if df <= 1000)


def test_subsets_are_numbered_by_size():
    sizes, ranks = subsets.subset_sizes(np.full(128, 7), np.arange(128))
    assert list(zip(sizes, ranks, strict=True)) == [(k, rank) for k in range(8) for rank in range(math.comb(7, k))]
    assert subsets.count_subsets(np.array([0, 2, 7]), 2).tolist() == [1, 4, 29]


def test_huge_counts_saturate():
    table = subsets.binomials(30_000)
    for n, k in itertools.product([0, 40, 58, 70, 5000, 30_000], [1, 3, 4, 5, 20, 40]):
        assert table[k, n] == min(math.comb(n, k), subsets.COUNTLESS)


@given(st.sampled_from([1, 63, 64, 65, 130]), st.floats(0, 1), st.integers(0, 99))
def test_candidates_behave_like_a_matrix(n, density, seed):
    rng = np.random.default_rng(seed)
    matrix, removed = rng.random((2, n, n)) < density**3
    candidates = Candidates.from_lists(Lists.from_pairs(n, *np.nonzero(matrix))).without(*np.nonzero(removed))
    matrix &= ~removed
    for form in (candidates, candidates.with_bits(candidates.bits)):
        assert (form.counts() == matrix.sum(1)).all()
        assert (form.holds(*np.indices((n, n)).reshape(2, -1)) == matrix.ravel()).all()
        assert form.to_lists().members.tolist() == np.nonzero(matrix)[1].tolist()
        assert [found.tolist() for found in form.firsts()] == [
            np.flatnonzero(matrix.any(1)).tolist(),
            matrix.argmax(1)[matrix.any(1)].tolist(),
        ]
        assert set(np.nonzero(matrix)[1]) <= set(form.span())
    assert (Candidates.everyone(n, np.arange(n)).counts() == n - 1).all()
