"""A directed network with its parameters."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from gpubn import options
from gpubn.arrays import Floats
from gpubn.errors import InputError
from gpubn.files import PathLike
from gpubn.results.network import Edge, Network
from gpubn.results.tables import Columns
from gpubn.simulation.model import GaussianNode, Node, parents_first

if TYPE_CHECKING:
    import pandas as pd

Nodes = Sequence[Node] | Sequence[GaussianNode]


@dataclass(frozen=True, eq=False)
class Model:
    """Conditional tables, or linear Gaussians: the result of `fit`.

    Attributes:
        network: The directed graph, with the measures and the summary of the run that learned it.
        nodes: Each variable's parameters. Parents are positions in this list.
        cuts: For each discretised variable, the borders between its levels. A value on a border goes down.
        summary: The settings of the fit, the size of its data, and its warnings.
    """

    network: Network
    nodes: Nodes
    cuts: dict[str, Floats] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, nodes: Nodes) -> Self:
        arcs = (Edge(nodes[parent].name, node.name, True) for node in nodes for parent in node.parents)
        return cls(Network(tuple(node.name for node in nodes), tuple(arcs)), nodes)

    def __str__(self) -> str:
        kind, n_parameters = "linear Gaussians" if self.gaussians else "tables", sum(map(_n_parameters, self.nodes))
        return f"{len(self.nodes):,} {kind}, {len(self.network.edge_list):,} arcs, {n_parameters:,} parameters"

    def __repr__(self) -> str:
        return f"<Model: {self}>"

    def _repr_html_(self) -> str:
        from gpubn.results.html import notebook_html

        columns: Columns = {
            "variable": self.names,
            "parents": [", ".join(self.parents(node)) for node in self.nodes],
            "levels": [", ".join(node.levels) for node in self.tables],
            "sd": [node.sd for node in self.gaussians],
            "parameters": [*map(_n_parameters, self.nodes)],
        }
        filled = {name: column for name, column in columns.items() if column}
        return notebook_html(f"Model: {self}", {"Variables": filled}, self.summary.get("warnings", ()))

    @functools.cached_property
    def names(self) -> list[str]:
        return [node.name for node in self.nodes]

    @functools.cached_property
    def tables(self) -> list[Node]:
        """The nodes, if they are discrete."""
        return [node for node in self.nodes if isinstance(node, Node)]

    @functools.cached_property
    def gaussians(self) -> list[GaussianNode]:
        """The nodes, if they are continuous."""
        return [node for node in self.nodes if isinstance(node, GaussianNode)]

    def parents(self, node: Node | GaussianNode) -> list[str]:
        return [self.names[parent] for parent in node.parents]

    def order(self, source: object = "The model") -> list[int]:
        """The nodes' positions, parents before their children."""
        return parents_first(dict(enumerate(node.parents for node in self.nodes)), self.names, source)

    def parameters(self, name: str) -> "pd.DataFrame":
        """A row of probabilities for each combination of the parents' levels; or intercept, coefficients and sd."""
        import pandas as pd

        if name not in self.names:
            raise InputError(f"The model has no variable {name!r}. See its `names`.")
        node = self.nodes[self.names.index(name)]
        if isinstance(node, GaussianNode):
            terms = ["(intercept)", *self.parents(node), "(sd)"]
            return pd.DataFrame({name: [node.intercept, *node.coefficients, node.sd]}, terms)
        given = [list(self.tables[parent].levels) for parent in node.parents]
        rows = pd.MultiIndex.from_product(given, names=self.parents(node)) if given else None
        return pd.DataFrame(node.probabilities.reshape(-1, len(node.levels)), rows, pd.Index(node.levels, name=name))

    def log_likelihood(
        self,
        data: Any,
        *,
        variables: options.Variables | None = None,
        header: options.Header | None = None,
        missing: Sequence[str] | None = None,
        layer: str | None = None,
    ) -> float:
        """The natural logarithm, summed over observations. `data` is coded with the model's own levels and cuts.

        A variable's term is left out, with a warning, where it or a parent is missing or has an unknown level.
        """
        from gpubn.fitting.likelihood import log_likelihood
        from gpubn.tables.load import load_table

        return log_likelihood(self, load_table(data, variables, header, missing, layer=layer))

    def sample(self, n: int, *, seed: int = 0) -> "pd.DataFrame":
        """`n` observations x variables."""
        from gpubn.simulation.simulate import simulate

        return simulate(self, observations=n, seed=seed).data

    def to_pgmpy(self) -> Any:
        """pgmpy's `DiscreteBayesianNetwork` or `LinearGaussianBayesianNetwork`, for inference."""
        from gpubn.fitting.handover import to_pgmpy

        return to_pgmpy(self)

    def save(self, path: PathLike) -> None:
        """Write .json or .bif, atomically. Any other suffix of `Network.save` writes the graph alone."""
        from gpubn.results.formats import writer_for

        writer_for(path)(self, path)


def _n_parameters(node: Node | GaussianNode) -> int:
    if isinstance(node, GaussianNode):
        return len(node.parents) + 2
    return node.probabilities.size - node.probabilities.size // len(node.levels)
