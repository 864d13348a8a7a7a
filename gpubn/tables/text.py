"""CSV and TSV files: which cells are names, which are values, and which way round the table lies."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from gpubn.arrays import Floats
from gpubn.errors import InputError, some, warn
from gpubn.memory import check_memory
from gpubn.options import Header, Variables
from gpubn.tables.cells import Vocabulary, clean, decode, head_of, is_word, read_columns, with_tabs
from gpubn.tables.layout import Layout, find_layout
from gpubn.tables.table import Table, most_discrete_values, numbered_names
from gpubn.tables.words import number_the_words

TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def read_text(
    content: Callable[[], bytes],
    source: str,
    variables: Variables | None,
    header: Header | None,
    missing: Sequence[str],
) -> Table:
    """`content` is called here, so that the bytes can be freed as soon as they are parsed."""
    data = with_tabs(content())
    layout = find_layout(decode(head_of(data), source), source)
    top, words = layout.first_row, Vocabulary(missing, layout.decimal_mark)
    check_memory(
        len(data) + 16.0 * layout.width * len(data) / _bytes_per_row(layout),
        f"Reading {source}",
        "Save it as .npy or sparse .h5ad.",
    )
    columns = read_columns(data, layout, top.first_line if header == "no" else top.end_line, missing, source)
    del data
    headings = None if header == "no" else [*map(clean, top.cells)]
    return interpret(columns, headings, words, variables, source, top.first_line + 1 if header is None else None)


def _bytes_per_row(layout: Layout) -> float:
    rows = layout.later_rows or [layout.first_row]
    return sum(len("".join(row.cells)) + len(row.cells) for row in rows) / len(rows)


def interpret(
    columns: pa.Table,
    given_headings: list[str] | None,
    words: Vocabulary,
    variables: Variables | None,
    source: str,
    doubted_line: int | None = None,
) -> Table:
    """`doubted_line` is the line of headings that might be values."""
    values, headings = words.matrix(columns, source), given_headings or numbered_names(columns.num_columns)
    rows = np.flatnonzero(~np.isnan(values).all(0))
    kept = [column for column, heading in enumerate(headings) if heading or not np.isnan(values[column]).all()]
    if not len(rows) or not kept:
        raise InputError(f"{source} has a header but no rows of values.")
    if len(rows) < values.shape[1] or len(kept) < len(values):
        values, headings = values[np.ix_(np.array(kept), rows)], [headings[column] for column in kept]
    if doubted_line:
        _check_header(
            np.array([*map(words.value, headings)]), values, bool(headings[0]), f"{source}: line {doubted_line}"
        )

    notes = _annotations(values) if variables == "rows" else []
    label_column = 0 if _has_labels(values, headings[0], variables) else next(iter(notes), None)
    labels = numbered_names(len(rows)) if variables == "rows" else []
    if label_column is not None:
        cells = columns.column(kept[label_column]).to_pylist()
        labels = [clean("" if cells[row] is None else str(cells[row])) for row in rows]
        if variables is None:
            raise InputError(
                f"The rows of {source} carry labels ({labels[0]!r}, {labels[-1]!r}), so they may be the variables or "
                "the observations. Add --variables rows (one gene per row, say) or --variables columns."
            )
        if variables == "columns" and headings[0] and not is_word(values[0]).all():
            warn(f"Column {headings[0]!r} labels the rows, so it is not a variable.")
        values, headings, labels = _without_margins(values, headings, labels, label_column, notes)
        headings = headings if given_headings else numbered_names(len(headings))

    names, others = (labels, headings) if variables == "rows" else (headings, labels)
    values = values.T if variables == "rows" else values
    if "" in names:
        kind = "row" if variables == "rows" else "column"
        raise InputError(f"{source}: {kind} {names.index('') + 1:,} of the values has no name. Name it, or remove it.")
    levels = number_the_words(values, names, others, words, source)
    return Table(names, values, np.array([name in levels for name in names], np.bool_), others, levels)


def _check_header(cells: Floats, values: Floats, first_named: bool, place: str) -> None:
    """A first row that could pass for data may be data."""
    rest = cells[1:][~np.isnan(cells[1:])]
    numbers = len(rest) and not is_word(rest).any()
    if numbers and first_named and is_word(cells[:1]).all():  # a title, then times or doses
        numbers = (rest != np.round(rest)).mean() > 0.5 or len(set(rest)) < len(rest)
    if (numbers and first_named) or (values == cells[:, None]).any(1).mean() > 0.5:
        raise InputError(
            f"{place} looks like values rather than names. Add --header no if "
            "it holds values, or --header yes if it names the columns (and remove any repeats of it further down)."
        )


def _without_margins(
    values: Floats, headings: list[str], labels: list[str], label_column: int, notes: list[int]
) -> tuple[Floats, list[str], list[str]]:
    """Leave out the labels, the annotations, and a last row of totals."""
    if unused := [headings[column] for column in notes if column != label_column]:
        warn(f"Columns of text are not observations, and are left out: {some(unused)}.")
    if labels[-1].casefold() in TOTALS:
        warn(f"The last row, {labels[-1]!r}, sums up the others, and is left out.")
        values, labels = values[:, :-1], labels[:-1]
    used = [column for column in range(len(headings)) if column != label_column and column not in notes]
    return values[used] if unused or label_column else values[1:], [headings[column] for column in used], labels


def _annotations(values: Floats) -> list[int]:
    """In a matrix of numbers, the few columns that hold none: gene symbols, descriptions, remarks."""
    textual = np.flatnonzero(is_word(np.fmin.reduce(values, axis=1)))
    return textual.tolist() if len(textual) <= len(values) / 2 else []


def _has_labels(values: Floats, heading: str, variables: Variables | None) -> bool:
    """Labels are distinct words or whole numbers. Names in a gene matrix may repeat, which is then its own error."""
    first, n_rows = values[0], values.shape[1]
    if not heading:
        return True
    present = first[~np.isnan(first)]
    n_distinct = len(np.unique(present))
    if (present != np.round(present)).sum() > is_word(present).sum():
        return False
    if is_word(present).any():
        return variables == "rows" or n_distinct == n_rows or n_distinct > max(0.9 * n_rows, 32)
    if variables == "rows":
        return n_distinct > n_rows / 2
    if variables == "columns" and (np.abs(np.diff(first)) != 1).any() and not is_word(values[1:2]).any():
        second = values[1:2]  # among counts, a column of distinct whole numbers is just another variable
        if (second == np.round(second)).all() and len(np.unique(second)) > most_discrete_values(n_rows):
            return False
    return n_distinct == n_rows
