"""The choices that the command and the Python functions share. Importing this loads nothing heavy."""

from typing import Any, Literal, get_args

from gpubn.errors import InputError

Algorithm = Literal["pc-stable", "gs", "iamb", "inter-iamb", "mmpc", "si-hiton-pc"]
Balance = Literal["weighted", "block", "none"]
Device = Literal["auto", "cuda", "cpu"]
Discretization = Literal["quantile", "fold-change", "log-fold-change"]
Header = Literal["yes", "no"]
Test = Literal["auto", "g2"]
Variables = Literal["rows", "columns"]


def check_choice(name: str, value: object, choices: Any) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}; got {value!r}.")


def check_whole(name: str, value: Any, lowest: int, highest: int | None = None) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not lowest <= value <= (highest or value):
        bounds = f"from {lowest:,} to {highest:,}" if highest else f"of at least {lowest:,}"
        raise InputError(f"{name} must be a whole number {bounds}; got {value!r}.")
