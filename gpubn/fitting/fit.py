"""`gpubn.fit`: from a network and data to a model."""

import math
from collections.abc import Sequence
from typing import Any

from gpubn import __version__, options
from gpubn.errors import InputError, recording_warnings, warn
from gpubn.files import PathLike
from gpubn.fitting.choices import Distribution
from gpubn.fitting.coding import find_levels, measurements, take_variables
from gpubn.fitting.estimates import estimate_gaussians, estimate_tables
from gpubn.options import check_between, check_choice, check_whole
from gpubn.results.loading import as_network
from gpubn.results.model import Model
from gpubn.results.network import Network
from gpubn.tables.levels import MAX_LEVELS
from gpubn.tables.load import load_table
from gpubn.tables.selection import choose_test
from gpubn.tables.table import Table

DEFAULT_BINS = 3


def fit(
    network: Network | Model | PathLike,
    data: Any,
    *,
    distribution: Distribution = "auto",
    prior_weight: float = 0.0,
    discretize: options.Discretization | None = None,
    bins: int | None = None,
    variables: options.Variables | None = None,
    header: options.Header | None = None,
    missing: Sequence[str] | None = None,
    layer: str | None = None,
) -> Model:
    """Estimate each variable's distribution given its parents, from the observations that have them all.

    Args:
        network: A network, a model, or a file that `load` reads. `to_dag` directs its undirected edges.
        data: As for `learn`. Variables that the network lacks are ignored.
        distribution: Conditional tables or linear Gaussians. "auto" follows the network's test, or else the data.
        prior_weight: The observations that a uniform Dirichlet prior (BDeu) is worth. 0 gives maximum likelihood.
        discretize: How to cut the numeric variables into levels. By default, as when the network was learned.
        bins: The number of levels for "quantile". By default, as when the network was learned, or 3.
        variables: Which way round the table lies. This and the remaining options are those of `learn`.

    Raises:
        InputError: The data or an option cannot be used, or a table would be too large.
    """
    check_choice("distribution", distribution, Distribution)
    check_between("prior_weight", prior_weight, 0, math.inf, or_low=True)
    graph = as_network(network)
    if not graph.nodes:
        raise InputError("The network has no variables. An edge list holds only those with edges; use a .json file.")
    learned = graph.summary.get("settings", {})
    discretize = discretize or (None if distribution == "gaussian" else learned.get("discretize"))
    bins = (learned.get("bins") or DEFAULT_BINS) if bins is None else bins
    check_choice("discretize", discretize, options.Discretization, optional=True)
    check_whole("bins", bins, 2, MAX_LEVELS)

    warnings: list[str] = []
    with recording_warnings(warnings):
        if any(edge.kind == "blanket" for edge in graph.edge_list):
            warn("The network's edges list Markov blankets, so some of the model's arcs are no direct dependences.")
        if learned.get("layer") and not layer:
            warn(f"The network was learned from the layer {learned['layer']!r}. Add --layer to fit it on that.")
        dag = graph.to_dag()
        table = take_variables(load_table(data, variables, header, missing, layer=layer), dag.nodes)
        if distribution == "auto":
            distribution = "discrete" if discretize else _choose_distribution(learned.get("test"), table)
        if distribution == "discrete":
            codes, levels, cuts = find_levels(table, discretize, bins)
            model = Model(dag, estimate_tables(table.names, _parents(dag), codes, levels, prior_weight), cuts)
        elif discretize or prior_weight:
            raise InputError(
                "--discretize and --prior-weight are for tables, and this model is Gaussian. Leave them out, or use "
                "--distribution discrete --discretize quantile."
            )
        else:
            model = Model(dag, estimate_gaussians(table.names, _parents(dag), measurements(table)))
    settings = {"distribution": distribution, "prior_weight": float(prior_weight), "discretize": discretize}
    model.summary.update(
        versions={"gpubn": __version__},
        settings=settings | {"bins": int(bins) if discretize == "quantile" else None},
        observations=table.values.shape[1],
        warnings=warnings,
    )
    return model


def _choose_distribution(test: str | None, table: Table) -> Distribution:
    return "gaussian" if (test or choose_test(table, cut=False)) in options.GAUSSIAN_TESTS else "discrete"


def _parents(dag: Network) -> list[tuple[int, ...]]:
    number = {name: i for i, name in enumerate(dag.nodes)}
    parents: list[list[int]] = [[] for _ in number]
    for edge in dag.edge_list:
        parents[number[edge.target]].append(number[edge.source])
    return [*map(tuple, parents)]
