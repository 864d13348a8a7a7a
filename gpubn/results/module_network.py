"""Modules, their trees, and the scores of their regulators."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints, Lists, expand
from gpubn.constraint.orientation import PartialDag
from gpubn.errors import InputError
from gpubn.files import PathLike
from gpubn.results.tables import Columns, as_frame
from gpubn.results.trees import UNIFORM, WEIGHTED, Forest, Splits
from gpubn.tables.expression import Expression

if TYPE_CHECKING:
    import pandas as pd


class Regulation(NamedTuple):
    candidates: Ints  # the gene behind each regulator
    forest: Forest
    splits: Splits

    @property
    def sampled(self) -> bool:
        """By the Lemon-Tree method. Segal's has one split per node, whose score is its gain, and no random ones."""
        return self.splits.score.shape[1] > 1


class Scores(NamedTuple):
    """An entry for each regulator that a module drew: by module, and the best first."""

    module: Ints
    gene: Ints
    score: Floats


@dataclass(frozen=True, eq=False)
class ModuleNetwork:
    """The result of `learn_modules`. Its DataFrames have the columns of the files that `save` writes."""

    expression: Expression = field(repr=False)
    module_names: tuple[str, ...]
    members: Lists
    runs: tuple[Ints, Ints] | None  # the clustered genes, and their labels in each GaneSH run
    regulation: Regulation | None
    acyclic: bool
    max_edges: int
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<ModuleNetwork: {self}>"

    def _repr_html_(self) -> str:
        from gpubn.results.html import best_first, notebook_html

        tables = {"Genes": self.module_columns()}
        if self.regulation:
            tables["Regulators by score"] = best_first(self.regulator_columns(), (-self.scores().score).tolist())
        return notebook_html(f"Module network: {self}", tables, self.summary["warnings"])

    def __str__(self) -> str:
        scored = f", {len(self.scores().score):,} regulator scores" if self.regulation else ""
        return f"{len(self.module_names):,} modules of {len(self.members.members):,} genes{scored}"

    @property
    def modules(self) -> "pd.DataFrame":
        """Columns `gene` and `module`."""
        return as_frame(self.module_columns())

    @property
    def regulators(self) -> "pd.DataFrame":
        """Columns `module`, `regulator`, `score` and `p_value`; by module, and the best first."""
        return as_frame(self.regulator_columns())

    @property
    def edges(self) -> "pd.DataFrame":
        """Columns `regulator`, `target`, `score` and `module`; the best first."""
        return as_frame(self.edge_columns())

    @property
    def module_graph(self) -> "pd.DataFrame":
        """Columns `source` and `target` (modules), and the `regulator` and `score` behind each arc."""
        return as_frame(self.graph_columns())

    def save(self, folder: PathLike, *, figures: bool = True, **figure_options: Any) -> None:
        """Write the tables, Lemon-Tree's files and a figure per module. The keywords are those of `FigureOptions`."""
        from gpubn.results.module_figure import FigureOptions
        from gpubn.results.module_folder import write_folder

        write_folder(self, folder, FigureOptions(**figure_options) if figures else None)

    def scores(self, draws: int = WEIGHTED) -> Scores:
        return self._scores[draws]

    @functools.cached_property
    def _scores(self) -> list[Scores]:
        """A draw at a node with N of the m observations adds (N / m) exp(score / N) to its regulator.

        One of Segal's splits adds its gain.
        """
        if not self.regulation:
            raise InputError("This run stopped after clustering, so it has no regulators.")
        candidates, forest, splits = self.regulation
        inner = forest.middle < forest.end
        sizes, module = (forest.end - forest.first)[inner, None, None], forest.module[forest.tree[inner], None, None]
        found = []
        for draws in (WEIGHTED, UNIFORM):
            regulators, shares = splits.regulator[:, draws : draws + 1], splits.score[:, draws : draws + 1]
            pairs, at = np.unique(module << 32 | candidates[regulators], return_inverse=True)
            if self.regulation.sampled:
                shares = sizes / forest.order.shape[1] * np.exp(shares / sizes)
            sums = np.bincount(at.ravel(), shares.ravel(), len(pairs)).astype(np.float64)
            score = sums.round(9)  # equal sums in another order must tie
            order = np.lexsort((pairs, -score, pairs >> 32))
            found.append(Scores(pairs[order] >> 32, pairs[order] % 2**32, score[order]))
        return found

    @functools.cached_property
    def n_random_above(self) -> Ints:
        """For each score, how many of its module's regulators got as much from the uniform draws."""
        real, random = self.scores(), self.scores(UNIFORM)
        ranks = np.unique(-np.concatenate([real.score, random.score]), return_inverse=True)[1]
        real_keys, random_keys = (
            real.module << 32 | ranks[: len(real.score)],
            random.module << 32 | ranks[len(real.score) :],
        )
        return np.searchsorted(random_keys, real_keys, side="right") - np.searchsorted(random.module, real.module)

    def gene_names(self, genes: Ints) -> list[str]:
        return np.array(self.expression.genes, object)[genes].tolist()

    def _labels(self, modules: Ints) -> list[Any]:
        numbered = all(name.isdecimal() and name == str(int(name)) for name in self.module_names)
        return np.array([int(name) if numbered else name for name in self.module_names], object)[modules].tolist()

    def module_columns(self) -> Columns:
        return {"gene": self.gene_names(self.members.members), "module": self._labels(self.members.rows)}

    def regulator_columns(self) -> Columns:
        module, gene, score = self.scores()
        n_candidates = len(self.regulation.candidates) if self.regulation and self.regulation.sampled else np.nan
        p_value = (1 + self.n_random_above) / (1 + n_candidates)
        return {
            "module": self._labels(module),
            "regulator": self.gene_names(gene),
            "score": score.tolist(),
            "p_value": p_value.tolist(),
        }

    def edge_columns(self) -> Columns:
        """A regulator points at every gene of its module but itself. A pair that modules share keeps its best score."""
        module, gene, score = self.scores()
        ranked = np.argsort(-score, kind="stable")
        sizes = self.members.sizes[module[ranked]]
        overlap = np.bincount(self.members.members).max()
        ranked = ranked[np.cumsum(sizes - 1) - sizes < self.max_edges * overlap]
        entry, position = expand(self.members.sizes[module[ranked]])
        entry = ranked[entry]
        target = self.members.members[self.members.start[module[entry]] + position]
        firsts = (
            np.sort(np.unique(gene[entry] << 32 | target, return_index=True)[1])
            if overlap > 1
            else np.arange(len(entry))
        )
        kept = firsts[gene[entry[firsts]] != target[firsts]][: self.max_edges]
        entry, target = entry[kept], target[kept]
        names = {"regulator": self.gene_names(gene[entry]), "target": self.gene_names(target)}
        return names | {"score": score[entry].tolist(), "module": self._labels(module[entry])}

    def graph_columns(self) -> Columns:
        """A module's parents are the regulators that beat all its random scores. Arcs lead from their modules."""
        module, gene, score = self.scores()
        parents = np.flatnonzero(self.n_random_above == 0)
        homes = Lists.from_pairs(len(self.expression.genes), self.members.members, self.members.rows)
        graph, arcs = PartialDag(Lists.empty(self.members.n_rows)), []
        for parent in parents[np.argsort(-score[parents], kind="stable")].tolist():
            sources, target = homes.row(gene[parent]).tolist(), int(module[parent])
            if self.acyclic:
                if any(source == target or graph.has_path(target, source) for source in sources):
                    continue
                for source in sources:
                    graph.direct(source, target)
            arcs += [(source, parent) for source in sources]
        source, entry = np.array(arcs, np.int64).reshape(-1, 2).T
        ends = {"source": self._labels(source), "target": self._labels(module[entry])}
        return ends | {"regulator": self.gene_names(gene[entry]), "score": score[entry].tolist()}
