"""`gpubn.compare`: how far one graph is from another."""

import graphlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gpubn.constraint import learners
from gpubn.constraint.priors import Priors
from gpubn.errors import warn
from gpubn.files import PathLike
from gpubn.results.loading import as_network
from gpubn.results.model import Model
from gpubn.results.network import Edge, Network


@dataclass(frozen=True)
class Comparison:
    """Precision and recall are None where there is nothing to divide by."""

    precision: float | None  # of adjacencies, whatever their direction
    recall: float | None
    arrow_precision: float | None  # of directed edges
    arrow_recall: float | None
    shd: int  # the structural Hamming distance: the sum of the next three
    extra: int
    missing: int
    misdirected: int
    correct: int

    def __str__(self) -> str:
        rows = {name.replace("_", " "): value for name, value in vars(self).items()}
        cells = {
            name: "n/a" if v is None else f"{v:.3f}" if isinstance(v, float) else f"{v:,}" for name, v in rows.items()
        }
        return "\n".join(
            f"{'structural Hamming distance' if name == 'shd' else name:28}{cell:>8}" for name, cell in cells.items()
        )


def compare(
    learned: Network | Model | PathLike, truth: Network | Model | PathLike, *, as_given: bool = False
) -> Comparison:
    """Judge a network, a model, or a file that `load` reads, by another.

    Data cannot tell equivalent DAGs apart, so a graph that is a DAG is first reduced to its equivalence class (its
    CPDAG), unless `as_given`.
    """
    graphs = as_network(learned), as_network(truth)
    if graphs[0].nodes and graphs[1].nodes and set(graphs[0].nodes).isdisjoint(graphs[1].nodes):
        warn(f"The graphs share no name: one has {graphs[0].nodes[0]!r}, the other {graphs[1].nodes[0]!r}.")
    found, true = (
        {
            frozenset(edge[:2]): edge[:2] if edge.directed else None
            for edge in (g if as_given else equivalence_class(g)).edge_list
        }
        for g in graphs
    )
    common = found.keys() & true.keys()
    n_correct = sum(found[pair] == true[pair] for pair in common)
    found_arrows, true_arrows = set(found.values()) - {None}, set(true.values()) - {None}
    n_arrows = len(found_arrows & true_arrows)
    return Comparison(
        precision=len(common) / len(found) if found else None,
        recall=len(common) / len(true) if true else None,
        arrow_precision=n_arrows / len(found_arrows) if found_arrows else None,
        arrow_recall=n_arrows / len(true_arrows) if true_arrows else None,
        shd=len(found.keys() | true.keys()) - n_correct,
        extra=len(found) - len(common),
        missing=len(true) - len(common),
        misdirected=len(common) - n_correct,
        correct=n_correct,
    )


def equivalence_class(network: Network) -> Network:
    """The CPDAG of a DAG. Any other graph is returned as it is."""
    number = {name: i for i, name in enumerate(network.nodes)}
    arcs = np.array([(number[edge.source], number[edge.target]) for edge in network.edge_list], np.int64).reshape(-1, 2)
    parents = defaultdict(list)
    for source, target in arcs.tolist():
        parents[target].append(source)
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError:
        return network
    if not all(edge.directed for edge in network.edge_list):
        return network
    edges = learners.equivalence_class(arcs, Priors.none(len(number))).edges
    return Network(network.nodes, tuple(Edge(network.nodes[a], network.nodes[b], directed) for a, b, directed in edges))
