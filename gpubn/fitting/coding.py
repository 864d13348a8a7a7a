"""A table's values as a model sees them: the levels and cuts of the training data, applied to any data."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from gpubn.arrays import MISSING, Array, Codes, Floats
from gpubn.errors import InputError, some, warn
from gpubn.options import Discretization
from gpubn.simulation.model import Node
from gpubn.tables.cells import WORD, Vocabulary
from gpubn.tables.levels import encode
from gpubn.tables.selection import select_variables
from gpubn.tables.table import Table, check_finite


def take_variables(table: Table, names: Sequence[str]) -> Table:
    """A dense table of these variables, in this order."""
    number = {name: i for i, name in enumerate(table.names)}
    if absent := [name for name in names if name not in number]:
        raise InputError(
            f"The data lack variables of the network: {some(absent)}. They have {some(table.names, 3)}. "
            "Check the file, and --variables."
        )
    kept = [number[name] for name in names]
    part = dataclasses.replace(table, names=list(names), values=table.values[kept], categorical=table.categorical[kept])
    return select_variables(part, None)[0]


def measurements(table: Table) -> Floats:
    if table.categorical.any():
        labelled = (table.names[variable] for variable in np.flatnonzero(table.categorical))
        raise InputError(f"A Gaussian model needs numbers, but these hold labels: {some(labelled)}. Check the data.")
    check_finite(table.values, table.names)
    return table.values.astype(np.float64)


def find_levels(
    table: Table, discretize: Discretization | None, bins: int
) -> tuple[Codes, list[tuple[str, ...]], dict[str, Floats]]:
    """The codes that a learner would count, each variable's labels, and the cuts of those that were discretised."""
    codes, counts, _ = encode(table, discretize, bins, 1)
    if not counts.all():
        empty = (table.names[variable] for variable in np.flatnonzero(counts == 0))
        raise InputError(f"These variables have no values: {some(empty)}. Remove them from the data and the network.")
    levels, cuts, words = [], {}, Vocabulary((), ".")

    def numbers_first(label: str) -> tuple[float, str]:
        return min(words.value(label), WORD), label

    for variable, (name, values, count) in enumerate(zip(table.names, table.values, counts.tolist(), strict=True)):
        if discretize and not table.categorical[variable]:
            cuts[name] = _borders(values, codes[variable], count)
            levels.append(tuple(f"bin{level + 1}" for level in range(count)))
            continue
        examples, new_code = np.zeros(MISSING + 1), np.full(MISSING + 1, MISSING, np.uint8)
        examples[codes[variable]] = values
        found = [table.label(variable, value) for value in examples[:count].tolist()]
        # Sorted, so that neither the order of the rows nor the file's format shows in the model.
        levels.append(tuple(sorted(set(found), key=numbers_first)))
        new_code[:count] = [levels[-1].index(label) for label in found]
        codes[variable] = new_code[codes[variable]]
    return codes, levels, cuts


def _borders(values: Array, codes: Codes, n_levels: int) -> Floats:
    """Midway between the neighbouring values of two levels, which reproduces the codes of any rule of cutting."""
    ordered, ends = np.sort(values).astype(np.float64), np.cumsum(np.bincount(codes)[: n_levels - 1])
    below, above = ordered[ends - 1], ordered[ends]
    return np.clip(below / 2 + above / 2, below, np.nextafter(above, -np.inf))


def apply_levels(table: Table, nodes: Sequence[Node], cuts: Mapping[str, Floats]) -> Codes:
    """Code other data as the training data were. A level that those did not have counts as missing."""
    check_finite(table.values, table.names)
    codes, unknown = np.full(table.values.shape, MISSING, np.uint8), []
    words = Vocabulary((), ".")  # equates a DataFrame's "01" with the 1 that a text file makes of it
    for variable, (node, values) in enumerate(zip(nodes, table.values, strict=True)):
        present = values == values
        if node.name in cuts and not table.categorical[variable]:
            codes[variable, present] = np.searchsorted(cuts[node.name], values[present])
            continue
        exact = {level: code for code, level in enumerate(node.levels)}
        alike = {words.value(level): code for level, code in exact.items()}
        distinct, which = np.unique(values[present], return_inverse=True)
        labels = [table.label(variable, value) for value in distinct.tolist()]
        found = [exact.get(label, alike.get(words.value(label), MISSING)) for label in labels]
        if set(found) == {MISSING}:
            raise InputError(
                f"{node.name!r} holds {some(labels, 3)}, but its levels in the model are {some(node.levels)}. "
                "Give data that are coded like the training data."
            )
        unknown += [f"{node.name} = {label}" for label, code in zip(labels, found, strict=True) if code == MISSING]
        codes[variable, present] = np.array(found, np.uint8)[which]
    if unknown:
        warn(f"Levels that the model does not know count as missing: {some(unknown)}.")
    return codes
