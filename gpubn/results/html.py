"""Filling the templates in `pages/`, which escape every value."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from numbers import Integral, Real
from typing import Any

import jinja2
import numpy as np

from gpubn.results.tables import Columns

NOTEBOOK_ROWS = 10


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    return f"{value:,}" if isinstance(value, Integral) else f"{value:.4g}" if isinstance(value, Real) else str(value)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpubn.results", "pages"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["cell"] = cell_text
    templates.globals["asset"] = lambda name: (resources.files("gpubn.results.pages") / name).read_text("utf-8")
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values) + "\n"


def best_first(columns: Columns, keys: Sequence[float]) -> Columns:
    """The rows by ascending key, NaN last."""
    order = np.argsort(keys, kind="stable").tolist()
    return {name: [column[row] for row in order] for name, column in columns.items()}


def notebook_html(title: str, tables: Mapping[str, Mapping[str, Sequence[Any]]], warnings: Iterable[str] = ()) -> str:
    """For `_repr_html_`: a title, any warnings, and the first rows of each table of columns, under its caption."""
    shown = [
        {
            "caption": caption,
            "header": list(columns),
            "rows": list(zip(*(column[:NOTEBOOK_ROWS] for column in columns.values()), strict=True)),
            "n_rows": max(map(len, columns.values()), default=0),
        }
        for caption, columns in tables.items()
    ]
    return render("notebook.html", title=title, tables=shown, warnings=warnings)
