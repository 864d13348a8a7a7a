"""CSV and TSV files: which cells are names, which are values, and which way round the table lies."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpubn.arrays import Bools, Floats
from gpubn.errors import GpubnWarning, InputError
from gpubn.options import Header, Variables
from gpubn.tables.cells import WORD, Vocabulary, clean, decode, head_of, is_word, read_bytes, read_columns
from gpubn.tables.layout import Layout, find_layout
from gpubn.tables.table import Table, most_discrete_values, numbered_names

RARE_WORDS = 0.02  # below this share, words among whole numbers are taken for mistakes, not for a level such as "3+"


def read_text(path: Path, variables: Variables | None, header: Header | None, missing: Sequence[str]) -> Table:
    source, data = str(path), read_bytes(path)
    layout = find_layout(decode(head_of(data), source), source)
    top, words = layout.first_row, Vocabulary(missing, layout.decimal_mark)
    columns = read_columns(data, layout, top.first_line if header == "no" else top.end_line, missing, source)
    del data
    values = words.matrix(columns, source)
    headings = [*map(clean, top.cells)] if header != "no" else numbered_names(layout.width)

    rows = np.flatnonzero(~np.isnan(values).all(0))
    kept = [column for column, heading in enumerate(headings) if heading or not np.isnan(values[column]).all()]
    if not len(rows) or not kept:
        raise InputError(f"{source} has a header but no rows of values.")
    if len(rows) < values.shape[1] or len(kept) < len(values):
        values, headings = values[np.ix_(kept, rows)], [headings[column] for column in kept]
    if header is None:
        _check_header(np.array([*map(words.value, headings)]), values, layout, source)

    if _has_labels(values, headings[0], variables):
        cells = columns.column(kept[0]).to_pylist()
        labels = [clean("" if cells[row] is None else str(cells[row])) for row in rows]
        if variables is None:
            raise InputError(
                f"The rows of {source} carry labels ({labels[0]!r}, {labels[-1]!r}), so they may be the variables or "
                "the observations. Add --variables rows (one gene per row, say) or --variables columns."
            )
        if variables == "columns" and headings[0] and not is_word(values[0]).all():
            warnings.warn(
                f"Column {headings[0]!r} numbers the rows, so it is not a variable.", GpubnWarning, stacklevel=2
            )
        values, headings = values[1:], headings[1:] if header != "no" else headings[:-1]
    else:
        labels = [*numbered_names(len(rows))] if variables == "rows" else []
    del columns

    names, others = (labels, headings) if variables == "rows" else (headings, labels)
    values = values.T if variables == "rows" else values
    if "" in names:
        kind = "row" if variables == "rows" else "column"
        raise InputError(f"{source}: {kind} {names.index('') + 1:,} of the values has no name. Name it, or remove it.")
    return Table(names, values, _number_the_words(values, names, others, words, source))


def _check_header(cells: Floats, values: Floats, layout: Layout, source: str) -> None:
    """A first row that could pass for data may be data."""
    rest = cells[1:][~np.isnan(cells[1:])]
    numbers = len(rest) and not is_word(rest).any()
    if numbers and layout.first_row.cells[0] and is_word(cells[:1]).all():  # a title, then times or doses
        numbers = (rest != np.round(rest)).mean() > 0.5 or len(set(rest)) < len(rest)
    if (numbers and layout.first_row.cells[0]) or (values == cells[:, None]).any(1).mean() > 0.5:
        raise InputError(
            f"{source}: line {layout.first_row.first_line + 1} looks like values rather than names. Add --header no if "
            "it holds values, or --header yes if it names the columns (and remove any repeats of it further down)."
        )


def _has_labels(values: Floats, heading: str, variables: Variables | None) -> bool:
    """Labels are distinct words or whole numbers. Names in a gene matrix may repeat, which is then its own error."""
    first, n_rows = values[0], values.shape[1]
    if not heading:
        return True
    present = first[~np.isnan(first)]
    n_distinct = len(np.unique(present))
    if is_word(present).any():
        return variables == "rows" or n_distinct == n_rows or n_distinct > max(0.9 * n_rows, 32)
    if (present != np.round(present)).any():
        return False
    if variables == "rows":
        return n_distinct > n_rows / 2
    if variables == "columns" and (np.abs(np.diff(first)) != 1).any() and not is_word(values[1:2]).any():
        second = values[1:2]  # among counts, a column of distinct whole numbers is just another variable
        if (second == np.round(second)).all() and len(np.unique(second)) > most_discrete_values(n_rows):
            return False
    return n_distinct == n_rows


def _number_the_words(values: Floats, names: list[str], others: list[str], words: Vocabulary, source: str) -> Bools:
    """Replace the labels of each variable that has words by small numbers, and flag those variables."""
    categorical = np.fmax.reduce(values, axis=1, initial=0) >= WORD
    for variable in np.flatnonzero(categorical):
        cells = values[variable]
        wordy = is_word(cells)
        categorical[variable] = wordy.any()
        numbers = cells[~wordy & ~np.isnan(cells)]
        distinct = np.unique(numbers)
        if len(numbers) > wordy.sum() > 0 and (
            wordy.sum() <= max(1, RARE_WORDS * len(cells))
            or len(distinct) > most_discrete_values(len(cells))
            or (distinct != np.round(distinct)).any()
        ):
            at = int(wordy.argmax())
            place = repr(others[at]) if others else f"number {at + 1:,}"
            raise InputError(
                f"{source}: {names[variable]!r} holds numbers, but also {words.word(cells[at])!r} (observation "
                f"{place}). Correct that cell, or list it under --missing if it marks a missing value."
            )
        if categorical[variable]:
            cells[~wordy & ~np.isnan(cells)] = -np.searchsorted(distinct, numbers)
            cells[wordy] /= WORD
    return categorical
