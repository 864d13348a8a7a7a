"""Level codes, the three discretisations, and the tables that a discrete test must refuse."""

import numpy as np
import pandas as pd
import pytest
from helpers import learn
from hypothesis import given
from hypothesis import strategies as st

from gpubn import InputError
from gpubn.tables import levels, selection
from gpubn.tables.load import load_table


def codes_of(row, discretize=None, bins=3):
    return levels.encode(load_table(np.array([row, row]), "rows"), discretize, bins, 1).codes[0].tolist()


def dense_ranks(values):
    return [255 if rank < 0 else rank for rank in pd.factorize(pd.Series(values), sort=True)[0]]


@given(
    st.sampled_from(["u1", "i1", "i8", "u8", "f2", "f4", "f8"]),
    st.sampled_from([3, 9, 120, 256, 60_000]),
    st.integers(0, 999),
)
def test_observed_values_are_numbered_in_order(dtype, spread, seed):
    rng = np.random.default_rng(seed)
    values = rng.choice(rng.integers(-spread // 2, spread // 2, 8).astype(dtype), 60)
    if values.dtype.kind == "f":
        values = np.where(rng.random(60) < 0.1, np.nan, values / (1 + seed % 2)).astype(dtype)
    assert codes_of(values) == dense_ranks(values.astype(float) if values.dtype.kind == "f" else values)


@given(st.integers(2, 6), st.sampled_from([2, 4, 10, 10**6]), st.integers(5, 70), st.integers(0, 999))
def test_quantiles(bins, spread, n_rows, seed):
    rng = np.random.default_rng(seed)
    values = np.minimum(rng.integers(spread, size=n_rows), 0.8 * spread)
    values[2:][rng.random(n_rows - 2) < 0.1] = np.nan
    present = values[~np.isnan(values)]
    expected = values
    if len(set(present)) > bins:
        cuts = np.minimum(np.quantile(present, np.arange(1, bins) / bins).round(6), np.nextafter(present.max(), 0))
        expected = np.where(np.isnan(values), np.nan, (values[:, None] > cuts).sum(1))
    assert codes_of(values, "quantile", bins) == dense_ranks(expected)
    assert (set(codes_of(values, "quantile", bins)) - {255} == {0}) == (len(set(present)) == 1)


def test_quantiles_of_mostly_tied_values():
    assert codes_of([0] * 8 + [1, 2, 3, 4], "quantile") == [0] * 8 + [1] * 4
    assert codes_of([1, 2, 3] + [9] * 9, "quantile") == [0] * 3 + [1] * 9


def test_fold_changes():
    values = np.array([0, 2.8, 2.9, np.nan, 4, 5.6, 5.7, 7])  # the mean is 4
    assert codes_of(values, "fold-change") == [0, 0, 1, 255, 1, 1, 2, 2]
    assert codes_of(np.log2(values + 1e-9) + 2000, "log-fold-change") == [0, 0, 1, 255, 1, 1, 2, 2]
    assert codes_of([1, 1, 9, 9], "fold-change") == [0, 0, 1, 1]
    with pytest.raises(InputError, match="'V1' has negative"):
        codes_of([-1, 2, 3], "fold-change")
    with pytest.raises(InputError, match="100% of the values into one level"):
        codes_of([10, 11, 12], "fold-change")


def test_only_numbers_are_cut():
    frame = pd.DataFrame({"word": list("abcd") * 5, "number": np.arange(20) / 7})
    assert levels.encode(load_table(frame), "quantile", 3, 1).levels.tolist() == [4, 3]


def test_the_limit_on_levels(device):
    values = np.arange(255 * 8) % 255
    frame = pd.DataFrame({"a": values, "b": values // 100})
    assert len(learn(frame, test="g2", device=device).edge_list) == 1
    with pytest.raises(InputError, match="'a' has 256 distinct values.*up to 255 levels"):
        learn(frame.assign(a=(np.arange(255 * 8) % 256).astype(str)), test="g2")


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ([f"p{i}" for i in range(200)], {}, "'odd' has 200 distinct values in 200 observations, like an ID"),
        (np.arange(200) * 7, {"test": "g2"}, "'odd' has 200 distinct values .* like an ID"),
        (np.arange(200) / 7, {}, "mixes labels .'fine'. with continuous values .'odd'.*--discretize quantile"),
        (np.arange(200) % 60 / 7, {"test": "g2"}, "continuous: 'odd' .*--discretize quantile"),
        (np.arange(200) % 40, {}, "continuous values .'odd'.*--test g2"),
        (np.arange(200) / 7, {"test": "cor"}, "needs numbers, but these hold labels: 'fine'"),
        (np.arange(200) / 7, {"test": "cor", "discretize": "quantile"}, "Leave out --discretize"),
        (np.where(np.arange(200) == 4, -np.inf, 1), {"discretize": "quantile"}, "'odd' is infinite in observation 5"),
        ("x", {"discretize": "quantile"}, "every variable holds labels"),
    ],
)
def test_refusals_name_the_column(column, options, message):
    with pytest.raises(InputError, match=message):
        learn(pd.DataFrame({"fine": list("ab") * 100, "odd": column}), **options)


def test_a_table_past_the_limits_is_refused_at_once():
    with pytest.raises(InputError, match="50,000,001 observations; the limits are"):
        learn(np.broadcast_to(np.uint8(1), (selection.MAX_ROWS + 1, 2)))


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"alpha": np.nan}, {"alpha": "0.1"}, {"bins": 1}, {"bins": 256}, {"threads": 0}, {"algorithm": "pc"},
     {"max_conditioning": -1}, {"max_conditioning": 1.5}, {"device": "gpu"}, {"balance": "even"}, {"variables": "row"}],
)  # fmt: skip
def test_wrong_options_are_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        learn(np.eye(4), **options)
