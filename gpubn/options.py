"""The choices that the command and the Python functions share. Importing this loads nothing heavy."""

import math
from numbers import Integral, Real
from typing import Any, Literal, get_args

from gpubn.errors import InputError

Algorithm = Literal["pc-stable", "gs", "iamb", "inter-iamb", "mmpc", "si-hiton-pc", "hc", "tabu", "mmhc"]
Balance = Literal["weighted", "block", "none"]
Device = Literal["auto", "cuda", "cpu"]
Discretization = Literal["quantile", "fold-change", "log-fold-change"]
Distribution = Literal["auto", "discrete", "gaussian"]
Header = Literal["yes", "no"]
MergeScore = Literal["evidence", "block"]
Method = Literal["lemon-tree", "segal"]
RankStatistic = Literal["product", "sum"]
Score = Literal["bic", "bdeu"]
Stage = Literal["clustering", "regulators"]
Test = Literal["auto", "g2", "g2-adf", "x2", "x2-adf", "cor", "fisher-z"]
Variables = Literal["rows", "columns"]

GAUSSIAN_TESTS = ("cor", "fisher-z")
SCORE_BASED = ("hc", "tabu", "mmhc")


def check_choice(name: str, value: object, choices: Any, optional: bool = False) -> None:
    if value not in get_args(choices) and not (optional and value is None):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}; got {value!r}.")


def check_between(name: str, value: Any, low: float, high: float, or_low: bool = False, or_high: bool = False) -> None:
    if not (isinstance(value, Real) and (low < float(value) < high or value in [low] * or_low + [high] * or_high)):
        limits = [f"{'at least' if or_low else 'above'} {low}"] * (low > -math.inf)
        limits += [f"{'at most' if or_high else 'below'} {high}"] * (high < math.inf)
        raise InputError(f"{name} must be a number{' that is ' * bool(limits)}{' and '.join(limits)}; got {value!r}.")


def check_seed(seed: Any) -> None:
    check_whole("seed", seed, 0, 2**63 - 1)


def check_whole(name: str, value: Any, lowest: int, highest: float = math.inf, optional: bool = False) -> None:
    if not (isinstance(value, Integral) and lowest <= int(value) <= highest) and not (optional and value is None):
        bounds = f"from {lowest:,} to {highest:,}" if highest < math.inf else f"of at least {lowest:,}"
        raise InputError(f"{name} must be a whole number {bounds}; got {value!r}.")
