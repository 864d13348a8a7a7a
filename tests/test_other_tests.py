"""X², the adjusted tests and the Gaussian tests, on both back ends, against plain code."""

import functools
import math

import mpmath
import numpy as np
import pandas as pd
import plain
import pytest
from helpers import ALGORITHMS, arcs, learn, linear, related_codes
from scipy import stats
from search_checks import check_searches, log_p_of, single_tests

import gpubn
from gpubn.arrays import Lists
from gpubn.backends import gaussian, interface
from gpubn.backends.candidates import Candidates
from gpubn.backends.chi_square import log_tail
from gpubn.backends.devices import choose_place, open_test
from gpubn.parallel.ranks import Ranks
from gpubn.tables.continuous import scale
from gpubn.tables.load import load_table

pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")


def cell_log_p(codes, levels, test):
    @functools.cache
    def log_p(x, y, given):
        rows = codes[[x, y, *given]]
        rows, n_strata = rows[:, (rows != 255).all(0)], math.prod(int(levels[z]) for z in given)
        statistic, df, stratum_of = (
            0.0,
            0,
            np.unique(rows[2:], axis=1, return_inverse=True)[1] if given else rows[0] * 0,
        )
        for stratum in np.unique(stratum_of):
            table = stats.contingency.crosstab(*rows[:2, stratum_of == stratum]).count
            found = stats.chi2_contingency(
                table, correction=False, lambda_=None if test[0] == "x" else "log-likelihood"
            )
            statistic, df = statistic + found.statistic, df + found.dof
        if not test.endswith("adf"):
            df = (levels[x] - 1) * (levels[y] - 1) * n_strata
        elif rows.shape[1] < 5 * levels[x] * levels[y] * n_strata:
            statistic = 0
        return log_tail(np.array([statistic]), np.array([float(df)]))[0]

    return lambda x, y, given: log_p(min(x, y), max(x, y), tuple(sorted(given)))


def gaussian_log_p(values, test):
    @functools.cache
    def log_p(x, y, given):
        rows = values[[x, y, *given]]
        rows = rows[:, ~np.isnan(rows).any(0)]
        df = rows.shape[1] - len(given) - (2 if test == "cor" else 3)
        if df < 1:
            return 0.0
        design = np.vstack([np.ones(rows.shape[1]), rows[2:]]).T
        residuals = rows[:2].T - design @ np.linalg.lstsq(design, rows[:2].T, rcond=1e-9)[0]
        if (residuals.std(0) < 1e-7).any():
            return -math.inf
        rho = abs(np.corrcoef(residuals.T)[0, 1])
        tail = (
            stats.t.logsf(rho * math.sqrt(df / (1 - rho**2)), df)
            if test == "cor"
            else stats.norm.logsf(math.atanh(rho) * df**0.5)
        )
        return math.log(2) + tail

    return lambda x, y, given: log_p(min(x, y), max(x, y), tuple(sorted(given)))


def frame_of(values):
    return pd.DataFrame(values.T, columns=[f"v{i:02}" for i in range(len(values))])


def opened(device, test, values, levels=None):
    coded = scale(load_table(values, "rows"), test, 1)[:2] if levels is None else (values, levels)
    return open_test(choose_place(device, 2, Ranks()), test, *coded, 0.05)


def check_single_tests(fast, reference, largest):
    rng = np.random.default_rng(0)
    chosen = [rng.permutation(fast.n_variables)[: rng.integers(2, largest + 3)] for _ in range(40)]
    tests = single_tests(chosen)
    assert log_p_of(fast, tests) == pytest.approx(reference.lowest(*tests), rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("test", ["x2", "x2-adf", "g2-adf"])
@pytest.mark.parametrize(
    ("levels", "n_rows", "missing"),
    [([3] * 19, 513, 0), ([2, 7, 3, 5, 2, 4, 3, 2, 4], 700, 0.1), ([2, 40, 2, 3, 2, 2, 3, 2, 2], 1200, 0.03)],
)
def test_cell_tests(device, test, levels, n_rows, missing):
    codes, levels = related_codes(levels, n_rows, 1, missing), np.array(levels)
    reference = plain.PlainBackend(len(codes), cell_log_p(codes, levels, test))
    with opened(device, test, codes, levels) as fast:
        check_searches(fast, reference)
        check_single_tests(fast, reference, 3)


@pytest.mark.parametrize("test", ["cor", "fisher-z"])
@pytest.mark.parametrize(("n", "m", "missing"), [(150, 47, 0), (20, 700, 0), (25, 130, 0.1), (30, 12, 0.1)])
def test_gaussian_tests(device, test, n, m, missing):
    values = linear(n, m, missing=missing)
    reference = plain.PlainBackend(n, gaussian_log_p(values, test))
    with opened(device, test, values) as fast:
        check_searches(fast, reference)
        check_single_tests(fast, reference, 9)


@pytest.mark.parametrize("size", [5, 17, 70])
def test_deep_gaussian_sets(device, size):
    values, targets = linear(200, 300), np.array([150, 199])
    pools = Lists.from_pairs(200, np.repeat(targets, size), np.tile(np.arange(size), 2))
    request = interface.Search.given_all(pools, targets), Candidates.everyone(200, targets), False
    with opened(device, "cor", values) as fast:
        assert (
            fast.eliminate(*request) == plain.PlainBackend(200, gaussian_log_p(values, "cor")).eliminate(*request)
        ).all()


@pytest.mark.parametrize("df", [1, 2, 45, 5000, 1e6])
def test_gaussian_log_p_never_underflows(df):
    squares = np.array([1e-7, 1e-3, 0.02, 0.25, 0.3, 0.9, 1 - 1e-9, gaussian.LARGEST_SQUARE])
    with mpmath.workdps(40):
        a, points = mpmath.mpf(df) / 2, [mpmath.mpf(square) for square in squares]
        tails = [
            mpmath.quad(
                lambda u, s=s: mpmath.exp(-u) / mpmath.sqrt(1 - (1 - s) * mpmath.exp(-u / a)), [0, 1e-3, 1, 200]
            )
            for s in points
        ]
        exact = [
            float(a * mpmath.log(1 - s) + mpmath.log(tail / a / mpmath.beta(a, 0.5)))
            for s, tail in zip(points, tails, strict=True)
        ]
    assert gaussian.log_p_of_t(squares, np.full(8, float(df))) == pytest.approx(exact, rel=1e-7)
    assert np.isfinite(gaussian.log_p_of_z(squares, np.full(8, float(df)))).all()


@pytest.mark.parametrize("test", ["cor", "fisher-z"])
@pytest.mark.parametrize("m", [4, 5, 9, 47, 5000])
def test_rough_gaussian_log_p_keeps_to_its_margin(device, test, m):
    noise = np.random.default_rng(0).normal(size=(121, m))
    values, target = noise + np.append(0, np.geomspace(0.01, 1e4, 120))[:, None] * noise[0], np.array([0])
    with opened(device, test, values) as fast:
        _, (lists, rough) = fast.shortlist(
            interface.Search.given_all(Lists.empty(121), target),
            Candidates.everyone(121, target),
            np.ones(1, bool),
        )
        exact = log_p_of(fast, single_tests([[0, y] for y in lists.members]))
    assert len(rough) > 30
    assert (np.abs(rough - exact) < (interface.ROUGH_MARGIN - interface.ROUGH_SLOPE * exact) / 2).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("test", "missing"), [("cor", 0), ("fisher-z", 0.05), ("x2", 0.05), ("g2-adf", 0)])
def test_learners_give_the_graph_of_one_test_at_a_time(device, algorithm, test, missing):
    if test in ("cor", "fisher-z"):
        values = linear(10, 300, 4, missing)
        log_p, largest, admission = gaussian_log_p(values, test), None if algorithm == "pc-stable" else 3, 0.05 / 9
    else:
        codes = related_codes([3, 2] * 4, 400, 4, missing)
        values, log_p, largest, admission = (
            np.where(codes == 255, np.nan, codes),
            _cached_cells(test, missing),
            None,
            0.05,
        )
    expected = plain.PlainLearner(len(values), log_p, 0.05, largest, admission).learn(algorithm)
    found = arcs(learn(frame_of(values), algorithm=algorithm, test=test, device=device))
    assert {(int(a[1:]), int(b[1:])) for a, b in found} == expected != set()


@functools.cache
def _cached_cells(test, missing):
    return cell_log_p(related_codes([3, 2] * 4, 400, 4, missing), np.array([3, 2] * 4), test)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_gaussian_graphs_ignore_order_units_and_copies(algorithm):
    frame = frame_of(linear(40, 200, 2, 0.02))
    network = learn(frame, algorithm=algorithm)
    changed = frame.sample(frac=1, random_state=0) * np.geomspace(1e-200, 1e200, 40) * (-1) ** np.arange(40)
    changed = changed if algorithm == "gs" else changed.sample(frac=1, axis=1, random_state=0)
    assert learn(changed, algorithm=algorithm, threads=3) == network
    with pytest.warns(gpubn.GpubnWarning, match="up to scale.*'w'"):
        copied = learn(frame.assign(w=3 - 2 * frame.v07, flat=0.1), algorithm=algorithm)
    assert set(copied.edge_list) == {*network.edge_list, ("v07", "w", False, "copy")}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_singular_test_neither_removes_nor_adds(device, algorithm):
    a, b, noise, other = np.random.default_rng(1).normal(size=(4, 500))
    frame = pd.DataFrame({"a": a, "b": b, "sum": a + b, "child": a + b + noise, "other": other})
    network = learn(frame, algorithm=algorithm, device=device, alpha=0.01)
    assert {("a", "sum"), ("b", "sum")} <= {tuple(sorted(edge[:2])) for edge in network.edge_list}
    assert not any("other" in edge for edge in network.edge_list)


def test_gaussian_blankets_stay_small_with_more_genes_than_samples():
    noise = np.random.default_rng(0).normal(size=(60, 1500))
    assert learn(noise, algorithm="iamb").summary["tests"] < 1.2 * 1500**2


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"a": list("xy") * 100, "b": [True, False] * 100, "c": np.arange(200) % 32 * 1.0}, "g2"),
        ({"a": np.arange(200) % 2, "c": np.arange(200) % 33}, "cor"),
        ({"a": np.arange(20) % 2, "c": np.arange(20) % 5}, "cor"),
        ({"a": np.arange(200) % 2, "c": np.arange(200) % 2 + 0.5}, "cor"),
    ],
)
def test_auto_says_what_it_chose(columns, expected, capsys):
    assert learn(pd.DataFrame(columns), quiet=False).summary["settings"]["test"] == expected
    assert f"the {expected} test (chosen since" in capsys.readouterr().err
