"""Sets of (target, candidate) pairs."""

from typing import NamedTuple, Self

import numpy as np

from gpubn.arrays import Bits, Bools, Ints, Lists, offsets, run_starts


def words_for(n_bits: int) -> int:
    return -(-n_bits // 64)


def _locate(n_variables: int, targets: Ints, members: Ints) -> tuple[Ints, Bits]:
    word = targets.astype(np.int64) * words_for(n_variables) + members // 64
    return word, np.uint64(1) << (members % 64).astype(np.uint64)


class Candidates(NamedTuple):
    """A square bit matrix with a row per target, of which only some words are stored; the others are zero.

    A search starts with nearly every pair and ends with a few per target. This form is small at both ends.
    """

    n_variables: int
    word: Ints  # int64, ascending: target * words_for(n_variables) + candidate // 64
    bits: Bits

    @classmethod
    def everyone(cls, n_variables: int, targets: Ints, first_word: int = 0, end_word: int | None = None) -> Self:
        """For each of the ascending `targets`, all other variables, or those within a range of words."""
        width = words_for(n_variables)
        row = np.packbits(np.arange(64 * width) < n_variables, bitorder="little").view(np.uint64)[first_word:end_word]
        word = targets.astype(np.int64)[:, None] * width + np.arange(first_word, first_word + len(row))
        return cls(n_variables, word.ravel(), np.tile(row, len(targets))).without(targets, targets)

    @classmethod
    def from_lists(cls, lists: Lists) -> Self:
        word, bit = _locate(lists.n_rows, lists.rows, lists.members)
        order = np.argsort(word)
        firsts = run_starts(word[order])
        return cls(lists.n_rows, word[order][firsts], np.bitwise_or.reduceat(bit[order], firsts))

    def row_starts(self) -> Ints:
        """Where each target's words start, then the number of words."""
        return np.searchsorted(self.word, np.arange(self.n_variables + 1) * words_for(self.n_variables))

    def counts(self) -> Ints:
        """The number of candidates of every variable."""
        return np.diff(offsets(np.bitwise_count(self.bits))[self.row_starts()])

    def _find(self, targets: Ints, members: Ints) -> tuple[Bools, Ints, Bits]:
        """Which pairs have their word stored; and for those, its position and their bit."""
        word, bit = _locate(self.n_variables, targets, members)
        at = np.searchsorted(self.word, word)
        stored = at < len(self.word)
        stored[stored] = self.word[at[stored]] == word[stored]
        return stored, at[stored], bit[stored]

    def holds(self, targets: Ints, members: Ints) -> Bools:
        held, at, bit = self._find(targets, members)
        held[held] = self.bits[at] & bit != 0
        return held

    def without(self, targets: Ints, members: Ints) -> Self:
        """Remove these pairs, where present."""
        _, at, bit = self._find(targets, members)
        bits = self.bits.copy()
        np.bitwise_and.at(bits, at, ~bit)
        return self._replace(bits=bits)

    def with_bits(self, bits: Bits) -> Self:
        """Replace the stored words, and drop those that became zero."""
        if bits.all():
            return self._replace(bits=bits)
        kept = np.flatnonzero(bits)
        return self._replace(word=self.word[kept], bits=bits[kept])

    def within(self, targets: range) -> Self:
        """Only the rows of these targets."""
        first, end = np.searchsorted(self.word, np.array([targets.start, targets.stop]) * words_for(self.n_variables))
        return self._replace(word=self.word[first:end], bits=self.bits[first:end])

    def span(self) -> range:
        """A range of variables that holds every candidate."""
        start, width = self.row_starts(), words_for(self.n_variables)
        filled = np.flatnonzero(np.diff(start))
        if not len(filled):
            return range(0)
        first, last = (self.word[start[filled]] % width).min(), (self.word[start[filled + 1] - 1] % width).max()
        return range(64 * int(first), min(64 * (int(last) + 1), self.n_variables))

    def firsts(self) -> tuple[Ints, Ints]:
        """The targets that have a candidate, and the first of each."""
        stored = np.flatnonzero(self.bits)
        targets, column = np.divmod(self.word[stored], words_for(self.n_variables))
        leading = run_starts(targets)
        bits = self.bits[stored[leading]]
        return targets[leading], column[leading] * 64 + np.bitwise_count(~bits & (bits - np.uint64(1)))

    def to_lists(self) -> Lists:
        """Each target's candidates, ascending."""
        stored, bit = np.divmod(np.flatnonzero(np.unpackbits(self.bits.view(np.uint8), bitorder="little")), 64)
        members = self.word[stored] % words_for(self.n_variables) * 64 + bit
        return Lists(offsets(self.counts()), members.astype(np.int32))
