"""Telling a text file's labels from its slips."""

import numpy as np

from gpubn.arrays import MISSING, Floats, Ints
from gpubn.errors import InputError
from gpubn.tables.cells import WORD, Vocabulary, is_word
from gpubn.tables.table import Labels, most_discrete_values, number_label

RARE_WORDS = 0.02  # below this share, words among whole numbers are taken for mistakes, not for a level such as "3+"


def number_the_words(
    values: Floats, names: list[str], others: list[str], words: Vocabulary, source: str
) -> dict[str, Labels]:
    """Replace the labels of each variable that has words by small numbers, and return what those stand for."""
    labels = {}
    for variable in np.flatnonzero(np.fmax.reduce(values, axis=1, initial=0) >= WORD):
        cells = values[variable]
        wordy = is_word(cells)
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
        if wordy.any():
            counts = np.bincount((cells[wordy] / WORD).astype(np.int64))
            _check_spelling(counts, f"{source}: {names[variable]!r}", words)
            cells[~wordy & ~np.isnan(cells)] = -np.searchsorted(distinct, numbers)
            cells[wordy] /= WORD
            spelt = {float(number): words.word(number * WORD) for number in np.flatnonzero(counts).tolist()}
            labels[names[variable]] = spelt | {-rank: number_label(number) for rank, number in enumerate(distinct)}
    return labels


def _check_spelling(counts: Ints, place: str, words: Vocabulary) -> None:
    """A rare label that only differs from another in case or a full stop is a slip; short ones may be genotypes."""
    spellings: dict[str, str] = {}
    for number in sorted(np.flatnonzero(counts), key=lambda number: -counts[number])[:MISSING]:
        word = words.word(number * WORD)
        usual = spellings.setdefault(word.casefold().rstrip("."), word)
        if usual != word and len(word) > 3 and counts[number] <= max(1, RARE_WORDS * counts.sum()):
            raise InputError(f"{place} has both {usual!r} and {word!r}. Spell them alike, or name them apart.")
