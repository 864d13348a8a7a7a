"""The table of a rank product."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gpubn.arrays import Bools, Floats
from gpubn.files import PathLike
from gpubn.results.tables import Columns, as_frame, write_table

if TYPE_CHECKING:
    import pandas as pd

CUTOFF = 0.05  # of pfp
DIGITS = 12


@dataclass(frozen=True, eq=False)
class RankProduct:
    """The result of `rank_product`.

    Attributes:
        classes: Their names, sorted. "Up" means higher in the second.
        summary: Versions, settings, device, ranks and seconds per phase.
    """

    genes: list[str] = field(repr=False)
    measures: dict[str, Floats] = field(repr=False)
    classes: tuple[str, ...]
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<RankProduct: {self.describe()}>"

    def _repr_html_(self) -> str:
        from gpubn.results.html import best_first, notebook_html

        columns, title = self.columns(), f"Rank product of {' and '.join(self.classes)}: {self.describe()}"
        tables = {f"Genes that are {way}": best_first(columns, columns[f"rank_{way}"]) for way in ("up", "down")}
        return notebook_html(title, tables, self.summary["warnings"])

    def describe(self) -> str:
        up, down = (len(self.top_genes(direction)) for direction in ("up", "down"))
        return f"{len(self.genes):,} genes ({up:,} up and {down:,} down at pfp < {CUTOFF})"

    @property
    def table(self) -> "pd.DataFrame":
        """A row per gene, in the order of the input, with the columns of the file."""
        return as_frame(self.columns())

    def columns(self) -> Columns:
        return {"gene": self.genes} | {name: column.tolist() for name, column in self.measures.items()}

    def top_genes(self, direction: str, pfp: float = CUTOFF) -> list[str]:
        """The genes that are "up" or "down", from the best down to the last one under the cutoff."""
        rank = self.measures[f"rank_{direction}"]
        n_called = called(rank, self.measures[f"pfp_{direction}"], pfp).sum()
        return [self.genes[gene] for gene in np.argsort(rank, kind="stable")[:n_called]]

    def save(self, path: PathLike) -> None:
        """Write a .tsv or .csv file, atomically."""
        write_table(path, self.columns(), DIGITS)


def called(rank: Floats, pfp: Floats, cutoff: float = CUTOFF) -> Bools:
    """Flags the genes down to the last one under the cutoff, since pfp does not rise steadily with the rank."""
    return rank <= rank[pfp < cutoff].max(initial=0)
