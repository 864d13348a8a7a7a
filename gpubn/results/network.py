"""A learned, or true, network."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from gpubn.files import PathLike
from gpubn.results.tables import Columns, as_frame, write_table

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from gpubn.results.model import Model

Kind = Literal["edge", "copy", "blanket"]
MEASURES = ("log_p", "strength", "direction")


class Edge(NamedTuple):
    source: str
    target: str
    directed: bool
    kind: Kind = "edge"


class Confidence(NamedTuple):
    """A pair that at least one replicate joined."""

    source: str
    target: str
    strength: float  # the share of replicates with an edge between them
    direction: float  # the share of those in which it leads from source to target; an undirected edge counts half

    def turned(self) -> "Confidence":
        return Confidence(self.target, self.source, self.strength, 1 - self.direction)


def turn_measures(measures: dict[str, list[float]], turned: list[bool]) -> dict[str, list[float]]:
    """The measures once the `turned` edges have swapped their ends."""
    if "direction" not in measures:
        return measures
    shares = zip(measures["direction"], turned, strict=True)
    return measures | {"direction": [1 - share if turn else share for share, turn in shares]}


@dataclass(frozen=True)
class Network:
    """A partially directed graph. Nodes and edges are sorted, so equal graphs are equal objects and equal files.

    Attributes:
        nodes: Every variable, with or without edges.
        edge_list: The edges as named tuples. An undirected edge appears once, from the name that sorts first.
        summary: Versions, settings, device, ranks, tests run and seconds per phase.
        measures: Further columns of the edges: `log_p`, or after resampling `strength` and `direction`.
        confidence: After resampling, all pairs that were ever joined, the strongest first.
    """

    nodes: tuple[str, ...]
    edge_list: tuple[Edge, ...]
    summary: dict[str, Any] = field(default_factory=dict, compare=False)
    measures: dict[str, list[float]] = field(default_factory=dict, compare=False)
    confidence: tuple[Confidence, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        edges = [
            e if e.directed or e.source < e.target else e._replace(source=e.target, target=e.source)
            for e in self.edge_list
        ]
        order = sorted(range(len(edges)), key=edges.__getitem__)
        turned = [new is not old for new, old in zip(edges, self.edge_list, strict=True)]
        measures = {name: [column[at] for at in order] for name, column in turn_measures(self.measures, turned).items()}
        object.__setattr__(self, "edge_list", tuple(edges[at] for at in order))
        object.__setattr__(self, "measures", measures)
        object.__setattr__(self, "nodes", tuple(sorted(self.nodes)))

    def __str__(self) -> str:
        n_directed = sum(edge.directed for edge in self.edge_list)
        return f"{len(self.nodes):,} nodes, {len(self.edge_list):,} edges ({n_directed:,} directed)"

    def __repr__(self) -> str:
        return f"<Network: {self}>"

    def _repr_html_(self) -> str:
        from gpubn.results.html import notebook_html

        return notebook_html(f"Network: {self}", {"Edges": self.edge_columns()}, self.summary.get("warnings", ()))

    @property
    def edges(self) -> "pd.DataFrame":
        """Columns `source`, `target`, `directed`, `kind` ("edge", "copy" or "blanket"), and then the measures."""
        kinds = {"source": str, "target": str, "directed": bool, "kind": str} | dict.fromkeys(self.measures, float)
        return as_frame(self.edge_columns()).astype(kinds)

    @property
    def strengths(self) -> "pd.DataFrame":
        """Columns `source`, `target`, `strength` and `direction`, for all pairs that any replicate joined."""
        return as_frame(self.confidence_columns()).astype(Confidence.__annotations__)

    def edge_columns(self) -> Columns:
        return {name: [edge[i] for edge in self.edge_list] for i, name in enumerate(Edge._fields)} | self.measures

    def confidence_columns(self) -> Columns:
        return {name: [pair[i] for pair in self.confidence] for i, name in enumerate(Confidence._fields)}

    def edge_measures(self) -> list[dict[str, float]]:
        """For each edge, the measures that it has."""
        return [
            {name: float(column[at]) for name, column in self.measures.items() if not math.isnan(column[at])}
            for at in range(len(self.edge_list))
        ]

    def to_networkx(self) -> "nx.DiGraph[str]":
        """Arcs carry `directed`, `kind` and the measures. An undirected edge becomes two, with `directed=False`."""
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        for (source, target, directed, kind), measures in zip(self.edge_list, self.edge_measures(), strict=True):
            graph.add_edge(source, target, directed=directed, kind=kind, **measures)
            if not directed:
                back = measures | ({"direction": 1 - measures["direction"]} if "direction" in measures else {})
                graph.add_edge(target, source, directed=False, kind=kind, **back)
        return graph

    def to_dag(self) -> "Network":
        """Direct every edge, without a cycle and if possible without a new collider. Warns if it had to choose."""
        from gpubn.results.dag import to_dag

        return to_dag(self)

    def fit(self, data: Any, **options: Any) -> "Model":
        """Estimate each variable's distribution given its parents. The keywords are those of `gpubn.fit`."""
        from gpubn.fitting.fit import fit

        return fit(self, data, **options)

    def score(self, data: Any, **options: Any) -> float:
        """The BIC, or BDeu, on data. The keywords are those of `gpubn.score`."""
        from gpubn.fitting.fit import score

        return score(self, data, **options)

    def save_strengths(self, path: PathLike) -> None:
        """Write `strengths` as .tsv or .csv, atomically."""
        write_table(path, self.confidence_columns())

    def save(self, path: PathLike) -> None:
        """Write the table, graph, picture or report that the suffix names, atomically."""
        from gpubn.results.formats import writer_for

        writer_for(path)(self, path)
