"""Array types, and ragged lists held in two flat arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bits = NDArray[np.uint64]
Codes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]

MISSING = 255  # the code of an absent value; levels take 0 to 254


def offsets(sizes: Array) -> Ints:
    """Where each run starts when runs of these sizes lie end to end, then the total."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def expand(sizes: Ints) -> tuple[Ints, Ints]:
    """For runs lying end to end: each element's run, and its position within that run."""
    run = np.repeat(np.arange(len(sizes)), sizes)
    return run, np.arange(len(run)) - offsets(sizes)[run]


def pack_bits(flags: Bools) -> Bits:
    """Each row as 64-bit words."""
    packed = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return packed.view(np.uint64)


def run_starts(values: Ints) -> Ints:
    """The positions at which a sorted array of non-negative numbers takes a new value."""
    return np.flatnonzero(np.diff(values, prepend=-1))


class Lists(NamedTuple):
    """One list of variables per row: row r is `members[start[r] : start[r + 1]]`."""

    start: Ints  # int64
    members: Ints  # int32

    @classmethod
    def empty(cls, n_rows: int) -> Self:
        return cls(np.zeros(n_rows + 1, np.int64), np.zeros(0, np.int32))

    @classmethod
    def from_pairs(cls, n_rows: int, rows: Ints, members: Ints) -> Self:
        """The members of a row keep the order in which they are given."""
        order = np.argsort(rows, kind="stable")
        return cls(offsets(np.bincount(rows, minlength=n_rows)), members[order].astype(np.int32))

    @classmethod
    def of(cls, rows: Sequence[Sequence[int] | Ints]) -> Self:
        """At least one."""
        return cls(offsets(np.array([*map(len, rows)])), np.concatenate(rows, dtype=np.int32, casting="unsafe"))

    @classmethod
    def both_ways(cls, n_rows: int, ends: Ints, other_ends: Ints) -> Self:
        """The ascending neighbours of every variable, from edges that may repeat."""
        a, b = ends.astype(np.int64), other_ends.astype(np.int64)
        return cls.from_pairs(n_rows, *np.divmod(np.unique(np.concatenate([a << 32 | b, b << 32 | a])), 2**32))

    @classmethod
    def singles(cls, members: Ints) -> Self:
        """A row for each."""
        return cls(np.arange(len(members) + 1), members.astype(np.int32))

    @property
    def n_rows(self) -> int:
        return len(self.start) - 1

    @property
    def sizes(self) -> Ints:
        return self.start[1:] - self.start[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each member."""
        return np.repeat(np.arange(self.n_rows), self.sizes)

    def row(self, row: int) -> Ints:
        return self.members[self.start[row] : self.start[row + 1]]

    def locate(self, rows: Ints) -> tuple[Ints, Ints]:
        """The starts of some rows if laid end to end, and where their members lie in `members`."""
        sizes = self.start[rows + 1] - self.start[rows]
        start = offsets(sizes)
        return start, np.arange(start[-1]) + np.repeat(self.start[rows] - start[:-1], sizes)

    def take(self, rows: Ints) -> Self:
        """A list for each of `rows`, which may repeat."""
        start, at = self.locate(rows)
        return type(self)(start, self.members[at])

    def within(self, rows: slice) -> Self:
        start = self.start[rows.start : rows.stop + 1]
        return type(self)(start - start[0], self.members[start[0] : start[-1]])

    def pairs_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """The members of some rows, and the row of each."""
        taken = self.take(rows)
        return rows[taken.rows], taken.members

    def sorted_by(self, keys: Ints) -> Self:
        """The same lists in the order of their keys. Unlike `take`, this is quick when the lists are long."""
        if (np.diff(keys) >= 0).all():
            return self
        order = np.argsort(keys)
        return type(self)(offsets(self.sizes[order]), np.concatenate([self.row(row) for row in order.tolist()]))

    def keep(self, wanted: Bools) -> Self:
        """Only the members that are flagged."""
        return type(self)(offsets(wanted)[self.start], self.members[wanted])

    def without(self, members: Ints) -> Self:
        """Less one variable for each row."""
        return self.keep(self.members != members[self.rows])

    def followed_by(self, other: Self) -> Self:
        start = np.concatenate([self.start, other.start[1:] + self.start[-1]])
        return type(self)(start, np.concatenate([self.members, other.members]))

    def append(self, rows: Ints, members: Ints) -> Self:
        """Add members at the ends of their rows."""
        return self.from_pairs(self.n_rows, np.concatenate([self.rows, rows]), np.concatenate([self.members, members]))

    def holds(self, rows: Ints, members: Ints) -> Bools:
        """For each pair, whether that row lists that member."""
        return np.isin(rows.astype(np.int64) << 32 | members, self.rows << 32 | self.members)
