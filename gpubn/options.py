"""The choices that the command and the Python functions share. Importing this loads nothing heavy."""

import math
from numbers import Integral, Real
from typing import Any, Literal, get_args

from gpubn.errors import InputError

Algorithm = Literal["pc-stable", "gs", "iamb", "inter-iamb", "mmpc", "si-hiton-pc"]
Balance = Literal["weighted", "block", "none"]
Device = Literal["auto", "cuda", "cpu"]
Discretization = Literal["quantile", "fold-change", "log-fold-change"]
Header = Literal["yes", "no"]
Test = Literal["auto", "g2"]
Variables = Literal["rows", "columns"]


def check_choice(name: str, value: object, choices: Any, optional: bool = False) -> None:
    if value not in get_args(choices) and not (optional and value is None):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}; got {value!r}.")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low < float(value) < high):
        raise InputError(
            f"{name} must be a number above {low}{f' and below {high}' * (high < math.inf)}; got {value!r}."
        )


def check_whole(name: str, value: Any, lowest: int, highest: float = math.inf, optional: bool = False) -> None:
    if not (isinstance(value, Integral) and lowest <= int(value) <= highest) and not (optional and value is None):
        bounds = f"from {lowest:,} to {highest:,}" if highest < math.inf else f"of at least {lowest:,}"
        raise InputError(f"{name} must be a whole number {bounds}; got {value!r}.")
