"""A random forest with its importances and its performance out of the bag."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpubn.errors import InputError
from gpubn.files import PathLike, replacing_files
from gpubn.results.classifier import FILE_NAME, Classifier
from gpubn.results.tables import Columns, as_frame, table_text, warn_of_formulas

if TYPE_CHECKING:
    import pandas as pd

FILES = ("importance.tsv", "votes.tsv", "confusion.tsv", "error_curve.tsv", "proximity.tsv", FILE_NAME)


@dataclass(frozen=True, eq=False)
class RandomForest:
    """The result of `random_forest`. Its DataFrames have the columns of the files that `save` writes."""

    tables: dict[str, Columns] = field(repr=False)
    classifier: Classifier | None
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<RandomForest: {self.describe()}>"

    def _repr_html_(self) -> str:
        from gpubn.results.html import best_first, notebook_html

        genes = self.tables["importance"]
        tables = {"Genes by importance": best_first(genes, [-loss for loss in genes["mean_decrease_accuracy"]])}
        tables |= {"Confusion": self.tables["confusion"]} if self.classifier else {}
        return notebook_html(f"Random forest: {self.describe()}", tables, self.summary["warnings"])

    def describe(self) -> str:
        trees = f"{self.summary['settings']['trees']:,} trees"
        return f"{trees} (out-of-bag error {self.oob_error:.1%})" if self.classifier else f"the proximities of {trees}"

    def _table(self, name: str) -> Columns:
        if name not in self.tables:
            raise InputError(f"This forest has no {name}. Grow it with {name if name == 'proximity' else 'classes'}.")
        return self.tables[name]

    @property
    def oob_error(self) -> float:
        """The share of samples that the trees which did not see them get wrong."""
        return self._table("error_curve")["error"][-1]

    @property
    def importance(self) -> "pd.DataFrame":
        """A row per gene, in the order of the input."""
        return as_frame(self._table("importance"))

    @property
    def votes(self) -> "pd.DataFrame":
        """A row per sample: its class, and the prediction and votes of the trees that did not see it."""
        return as_frame(self._table("votes"))

    @property
    def confusion(self) -> "pd.DataFrame":
        """A row per true class, a column per predicted one, and the class's error."""
        return as_frame(self._table("confusion"))

    @property
    def error_curve(self) -> "pd.DataFrame":
        """The out-of-bag error after each tree, overall and per class."""
        return as_frame(self._table("error_curve"))

    @property
    def proximity(self) -> "pd.DataFrame":
        """Samples x samples: how often two share a leaf, among the trees that saw neither."""
        return as_frame(self._table("proximity")).set_index("").rename_axis(index=None)

    def predict(self, data: Any, **reading: Any) -> "pd.DataFrame":
        """See `Classifier.predict`."""
        if not self.classifier:
            raise InputError("This forest was grown without classes, so it cannot predict any.")
        return self.classifier.predict(data, **reading)

    def save(self, folder: PathLike) -> None:
        """Nothing in the folder changes until every file is complete. An earlier forest's files go; all others stay."""
        with replacing_files(folder, FILES) as staged:
            for name, columns in self.tables.items():
                (staged / f"{name}.tsv").write_text(table_text(columns), encoding="utf-8", newline="")
            if self.classifier:
                self.classifier.save(staged / FILE_NAME)
        warn_of_formulas(self.tables["importance"]["gene"], folder)
