"""`gpubn.fit` and `gpubn.score`: from a network and data to a model, or to a number that judges the network."""

import math
from collections.abc import Sequence
from typing import Any

from gpubn import __version__, options
from gpubn.errors import InputError, recording_warnings, warn
from gpubn.files import PathLike
from gpubn.fitting.coding import find_levels, measurements, take_variables
from gpubn.fitting.estimates import estimate_gaussians, estimate_tables
from gpubn.fitting.scores import total_score
from gpubn.options import Distribution, check_between, check_choice, check_whole
from gpubn.results.loading import as_network
from gpubn.results.model import Model
from gpubn.results.network import Network
from gpubn.tables.continuous import scale
from gpubn.tables.levels import MAX_LEVELS, encode
from gpubn.tables.load import load_table
from gpubn.tables.selection import choose_test
from gpubn.tables.table import Table

DEFAULT_BINS = 3
_FOR_TABLES = (
    "is for tables, and this model is Gaussian. Leave it out, or use --distribution discrete --discretize quantile."
)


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
    check_between("prior_weight", prior_weight, 0, math.inf, or_low=True)
    warnings: list[str] = []
    with recording_warnings(warnings):
        graph = as_network(network)
        if not graph.nodes:
            raise InputError(
                "The network has no variables. An edge list holds only those with edges; use a .json file."
            )
        table = take_variables(load_table(data, variables, header, missing, layer=layer), graph.nodes)
        distribution, discretize, bins = _as_learned(graph, table, distribution, discretize, bins, layer)
        dag = graph.to_dag()
        if distribution == "discrete":
            codes, levels, cuts = find_levels(table, discretize, bins)
            model = Model(dag, estimate_tables(table.names, _parents(dag), codes, levels, prior_weight), cuts)
        elif prior_weight:
            raise InputError(f"--prior-weight {_FOR_TABLES}")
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


def score(
    network: Network | Model | PathLike,
    data: Any,
    *,
    score: options.Score = "bic",
    prior_weight: float = 1.0,
    distribution: Distribution = "auto",
    discretize: options.Discretization | None = None,
    bins: int | None = None,
    variables: options.Variables | None = None,
    header: options.Header | None = None,
    missing: Sequence[str] | None = None,
    layer: str | None = None,
) -> float:
    """A network's BIC or BDeu on data; higher is better. The options are those of `learn` and `fit`.

    A network that gpubn did not learn, such as an edge list, is taken to have all the data's variables.
    """
    check_choice("score", score, options.Score)
    check_between("prior_weight", prior_weight, 0, math.inf)
    graph, table = as_network(network), load_table(data, variables, header, missing, layer=layer)
    graph = graph if graph.summary else Network(tuple({*graph.nodes, *table.names}), graph.edge_list)
    table = take_variables(table, graph.nodes)
    distribution, discretize, bins = _as_learned(graph, table, distribution, discretize, bins, layer)
    if distribution == "gaussian" and score == "bdeu":
        raise InputError(f"BDeu {_FOR_TABLES}")
    coded = encode(table, discretize, bins, 1) if distribution == "discrete" else scale(table, "Gaussian", 1)
    return total_score(coded, _parents(graph.to_dag()), score, prior_weight)


def _as_learned(
    graph: Network,
    table: Table,
    distribution: Distribution,
    discretize: options.Discretization | None,
    bins: int | None,
    layer: str | None,
) -> tuple[Distribution, options.Discretization | None, int]:
    """The options, with the network's own settings for defaults."""
    learned = graph.summary.get("settings", {})
    discretize = discretize or (None if distribution == "gaussian" else learned.get("discretize"))
    bins = (learned.get("bins") or DEFAULT_BINS) if bins is None else bins
    check_choice("distribution", distribution, Distribution)
    check_choice("discretize", discretize, options.Discretization, optional=True)
    check_whole("bins", bins, 2, MAX_LEVELS)
    if any(edge.kind == "blanket" for edge in graph.edge_list):
        warn("The network's edges list Markov blankets, so some of the model's arcs are no direct dependences.")
    if learned.get("layer") and not layer:
        warn(f"The network was learned from the layer {learned['layer']!r}. Add --layer to fit it on that.")
    if distribution == "auto":
        gaussian = not discretize and (learned.get("test") or choose_test(table, cut=False)) in options.GAUSSIAN_TESTS
        distribution = "gaussian" if gaussian else "discrete"
    if distribution == "gaussian" and discretize:
        raise InputError(f"--discretize {_FOR_TABLES}")
    return distribution, discretize, bins


def _parents(dag: Network) -> list[tuple[int, ...]]:
    number = {name: i for i, name in enumerate(dag.nodes)}
    parents: list[list[int]] = [[] for _ in number]
    for edge in dag.edge_list:
        parents[number[edge.target]].append(number[edge.source])
    return [*map(tuple, parents)]
