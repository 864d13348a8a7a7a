"""A label for each sample, from a file or a Python object, matched by name."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

import numpy as np

from gpubn.arrays import Ints
from gpubn.errors import InputError, some

Kind = Literal["class", "origin"]

_HEADINGS = {"class": ("class", "group", "condition", "label"), "origin": ("origin", "batch", "study")}
_NO_LABEL = ("", "NA", "N/A", "#N/A", "NaN", "nan", "<NA>")


class Labels(NamedTuple):
    names: list[str]  # sorted
    of_sample: Ints  # -1 for a sample that is to be left out

    @classmethod
    def of(cls, labels: Sequence[str]) -> "Labels":
        numbers = {name: number for number, name in enumerate(sorted(set(labels).difference(_NO_LABEL)))}
        return cls(list(numbers), np.array([numbers.get(label, -1) for label in labels], np.int64))

    def take(self, samples: Ints) -> "Labels":
        return self.of([[*self.names, ""][label] for label in self.of_sample[samples]])

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.of_sample + 1)[1:].tolist(), strict=True))


def read_labels(source: Any, samples: Sequence[str], kind: Kind) -> Labels:
    """From a file or DataFrame of sample and label, a mapping or Series, or just labels in the order of `samples`."""
    where = str(source) if isinstance(source, str | os.PathLike) else f"The {kind} list"
    if isinstance(source, str | os.PathLike):
        from gpubn.tables.rows import read_cells

        spelt = {normalize("NFKC", name): name for name in samples} | dict(zip(samples, samples, strict=True))
        rows = [
            [spelt.get(cell) or spelt.get(text := normalize("NFKC", cell), text) for cell in row]
            for row in read_cells(Path(source))
        ]
        pairs = _pairs_in(rows, set(samples), kind, where)
        _check_spelling({label for _, label in pairs}, where)
    elif hasattr(source, "columns"):
        rows = [["", *source.columns], *source.itertuples()]
        pairs = _pairs_in([[*map(_text, row)] for row in rows], set(samples), kind, where)
    elif hasattr(source, "items"):
        pairs = [(str(sample), _text(label)) for sample, label in source.items()]
    elif np.ndim(source) == 1 and len(source) == len(samples):
        pairs = [*zip(samples, map(_text, source), strict=True)]
    else:
        raise InputError(f"{where} must hold one label for each of the {len(samples):,} samples, or name them.")

    labels, known = dict(pairs), set(samples)
    faults = {
        "lists these samples more than once": [name for name, n in Counter(name for name, _ in pairs).items() if n > 1],
        "names samples that the matrix lacks": [name for name in labels if name not in known],
        f"gives no {kind} for": [name for name in samples if name not in labels],
    }
    if any(faults.values()):
        found = ", and ".join(f"{fault}: {some(names)}" for fault, names in faults.items() if names)
        raise InputError(
            f"{where} {found}. List each sample once, under its name in the matrix (check --variables too). "
            "The class NA leaves a sample out."
        )
    return Labels.of([labels[sample] for sample in samples])


def _check_spelling(labels: set[str], where: str) -> None:
    """Short labels may be genotypes."""
    loosely = {label: label.casefold().rstrip(".") for label in sorted(labels) if len(label) > 3}
    counts = Counter(loosely.values())
    if alike := [label for label, key in loosely.items() if counts[key] > 1]:
        raise InputError(
            f"{where} has labels that differ only in case or a full stop: {some(alike)}. Spell them alike, or apart."
        )


def _text(label: object) -> str:
    return "" if label is None else str(label)


def _pairs_in(rows: list[list[str]], samples: set[str], kind: Kind, where: str) -> list[tuple[str, str]]:
    """The names are in the column that has the most known ones. Of several other columns, the header must name one."""
    columns = [*zip(*rows, strict=True)]
    at = max(reversed(range(len(columns))), key=lambda at: len(samples.intersection(columns[at])))
    at = at if samples.intersection(columns[at]) else 0
    top = int(columns[at][0] not in samples)
    others = [column for column in columns if column is not columns[at] and any(column[top:])]
    if len(others) > 1:  # row numbers and other names are no labels
        others = [column for column in others if len(set(column[top:])) < len(column[top:])]
    for heading in _HEADINGS[kind] if top and len(others) > 1 else ():
        others = [column for column in others if column[0].casefold() == heading] or others
    if len(others) != 1:
        raise InputError(
            f"{where} does not say which column holds the {kind}. Keep two columns, sample and {kind}, or give one "
            f"the heading {kind!r}."
        )
    return [*zip(columns[at][top:], others[0][top:], strict=True)]
