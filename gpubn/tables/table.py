"""A table as read, before any test has interpreted it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gpubn.arrays import Array, Bools
from gpubn.errors import InputError, some

Labels = dict[float, str]  # what each value of a categorical variable stands for


@dataclass(frozen=True)
class Table:
    names: list[str]
    values: Array  # [variable, observation], of any numeric type; NaN is missing
    categorical: Bools  # [variable]: its values only number its labels
    observations: Sequence[str] = ()  # their names, if they have any
    labels: Mapping[str, Labels] = field(default_factory=dict)  # by name; a matrix of booleans has none

    def __post_init__(self) -> None:
        n_variables, n_rows = self.values.shape
        if n_variables < 2 or n_rows < 2:
            raise InputError(
                f"The table has {n_variables:,} variable(s) and {n_rows:,} observation(s); learning needs at least "
                "two of each."
            )
        if len(set(self.names)) < n_variables:
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(f"Some variable names are repeated: {some(repeated)}. Rename, merge or drop the repeats.")

    def label(self, variable: int, value: float) -> str:
        """A value as the user wrote it."""
        if not self.categorical[variable]:
            return number_label(value)
        labels = self.labels.get(self.names[variable])
        return labels[value] if labels else str(bool(value))


def number_label(number: float) -> str:
    """1 and 1.0 are one level, since a gap turns a column of integers into floats."""
    return repr(float(number) + 0.0).removesuffix(".0")


def most_discrete_values(n_rows: int) -> int:
    """Numbers with more distinct values than this are taken for measurements, not for labels."""
    return min(32, n_rows // 5)


def numbered_names(count: int) -> list[str]:
    return [f"V{number}" for number in range(1, count + 1)]


def check_finite(values: Array, names: list[str]) -> None:
    if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
        variable, row = np.argwhere(infinite)[0]
        raise InputError(
            f"{names[variable]!r} is infinite in observation {row + 1:,} (the logarithm of 0, perhaps). "
            "Replace infinite values, or mark them as missing."
        )
