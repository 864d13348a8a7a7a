"""Users' prior knowledge: read, checked against the data and against itself, and numbered."""

import graphlib
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gpubn.arrays import Ints, Lists
from gpubn.constraint.priors import NO_TIER, Priors
from gpubn.errors import InputError, some
from gpubn.results.edge_lists import read_arcs
from gpubn.tables.gene_lists import read_pairs, select_genes


def read_priors(names: list[str], require: Any, forbid: Any, tiers: Any, regulators: Any) -> Priors:
    priors = Priors.none(len(names))
    if regulators is not None:
        priors = priors._replace(
            regulator=np.isin(np.arange(len(names)), select_genes(regulators, names, "regulators"))
        )
    if tiers is not None:
        priors = priors._replace(tier=_read_tiers(tiers, names))
    required, forbidden = _read_arcs(require, names, "required"), _read_arcs(forbid, names, "forbidden")
    priors = priors._replace(required=required, forbidden=forbidden)

    if (barred := ~priors.allows(required.rows, required.members)).any():
        arcs = (
            f"{names[a]} -> {names[b]}" for a, b in zip(required.rows[barred], required.members[barred], strict=True)
        )
        raise InputError(
            f"Some required arcs are also forbidden: {some(arcs)}. "
            "Drop them, or check --forbid, --tiers and --regulators."
        )
    children = defaultdict(list)
    for source, target in zip(required.rows.tolist(), required.members.tolist(), strict=True):
        children[names[source]].append(names[target])
    try:
        graphlib.TopologicalSorter(children).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"The required arcs form a cycle, {' <- '.join(error.args[1])}. Drop one of them.") from None
    return priors


def number_names(wanted: Iterable[str], names: list[str], what: str) -> Ints:
    numbers, wanted = {name: number for number, name in enumerate(names)}, list(wanted)
    if unknown := [name for name in dict.fromkeys(wanted) if name not in numbers]:
        raise InputError(f"Names in {what} are not among the variables: {some(unknown)}. Correct or remove them.")
    return np.array([numbers[name] for name in wanted], np.int64)


def _read_arcs(source: Any, names: list[str], what: str) -> Lists:
    if isinstance(source, str | os.PathLike):
        arcs = read_arcs(Path(source), set(names))
    else:
        arcs = set(read_pairs(() if source is None else source, names))
    ends = number_names((name for arc in sorted(arcs) for name in arc), names, f"the {what} arcs").reshape(-1, 2)
    return Lists.from_pairs(len(names), *ends.T)


def _read_tiers(source: Any, names: list[str]) -> Ints:
    """From lines or a mapping of variable and number, or from a list of lists, the earliest first."""
    if isinstance(source, list | tuple) and not any(isinstance(tier, str) for tier in source):
        source = ((name, number) for number, tier in enumerate(source) for name in tier)
    pairs = read_pairs(source, set(names))
    variables = number_names((name for name, _ in pairs), names, "the tiers")
    try:
        numbers = np.asarray_chkfinite([float(tier.replace(",", ".")) for _, tier in pairs])
    except ValueError as error:
        raise InputError(f"Tiers must be numbers, the earliest lowest ({error}). Number them.") from None
    tier, ranks = np.full(len(names), NO_TIER), np.unique(numbers, return_inverse=True)[1]
    tier[variables] = ranks
    if not pairs or (tier[variables] != ranks).any():
        twice = [names[variable] for variable in variables[tier[variables] != ranks]]
        raise InputError(
            f"{f'These are in two tiers: {some(twice)}' if pairs else 'No tiers are listed'}. Give each variable one."
        )
    return tier
