"""A learned, or true, network."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from gpubn.files import PathLike
from gpubn.results.tables import Columns, as_frame

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


class Edge(NamedTuple):
    source: str
    target: str
    directed: bool
    kind: Literal["edge", "copy", "blanket"] = "edge"


class Confidence(NamedTuple):
    """A pair that at least one replicate joined."""

    source: str
    target: str
    strength: float  # the share of replicates with an edge between them
    direction: float  # the share of those in which it leads from source to target; an undirected edge counts half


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
        measures = {name: [column[at] for at in order] for name, column in self.measures.items()}
        object.__setattr__(self, "edge_list", tuple(edges[at] for at in order))
        object.__setattr__(self, "measures", measures)
        object.__setattr__(self, "nodes", tuple(sorted(self.nodes)))

    def __repr__(self) -> str:
        n_directed = sum(edge.directed for edge in self.edge_list)
        return f"<Network: {len(self.nodes):,} nodes, {len(self.edge_list):,} edges ({n_directed:,} directed)>"

    @property
    def edges(self) -> "pd.DataFrame":
        """Columns `source`, `target`, `directed`, and `kind`, which is "edge", "copy" or "blanket"; then the measures."""
        kinds = {"source": str, "target": str, "directed": bool, "kind": str} | dict.fromkeys(self.measures, float)
        return as_frame(self.edge_columns()).astype(kinds)

    def edge_columns(self) -> Columns:
        return {name: [edge[i] for edge in self.edge_list] for i, name in enumerate(Edge._fields)} | self.measures

    def to_networkx(self) -> "nx.DiGraph[str]":
        """An undirected edge becomes two arcs, both with `directed=False`."""
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        for source, target, directed, kind in self.edge_list:
            graph.add_edges_from([(source, target), (target, source)][: 2 - directed], directed=directed, kind=kind)
        return graph

    def save(self, path: PathLike) -> None:
        """Write a .tsv, .csv, .dot or .gv file, atomically."""
        from gpubn.results.formats import write_network

        write_network(self, path)
