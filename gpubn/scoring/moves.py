"""A DAG, and the best move from it: adding, removing or reversing one arc.

A move belongs to the variable that gains a parent by it, or else to the one that loses one. Each variable keeps its
best moves. More arcs can only make those illegal, so a variable is examined again only when it seems to be the best.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats
from gpubn.progress import Progress
from gpubn.reach import Reach
from gpubn.scoring.families import Families, Family

ADD, REMOVE, REVERSE = range(3)


class Move(NamedTuple):
    """The ends are those of the arc that is added or was there. Ties go to the first move in this order."""

    source: int
    target: int
    kind: int
    gain: float

    @property
    def pair(self) -> tuple[int, int]:
        return min(self.source, self.target), max(self.source, self.target)

    @property
    def owner(self) -> int:
        return self.source if self.kind == REVERSE else self.target

    def inverse(self) -> "Move":
        if self.kind == REVERSE:
            return Move(self.target, self.source, REVERSE, -self.gain)
        return Move(self.source, self.target, ADD + REMOVE - self.kind, -self.gain)


class Moves:
    def __init__(self, families: Families, tolerance: float, progress: Progress) -> None:
        n = len(families.candidates)
        self._families, self._tolerance, self._progress = families, tolerance, progress
        self._graph, self._parents = Reach(n), [frozenset[int]()] * n
        self._rows: list[Floats] = [np.zeros(0)] * n
        self._removal_gains: list[dict[int, float]] = [{} for _ in range(n)]  # by parent, then child
        self._best, self._bounds = [list[Move]() for _ in range(n)], np.full(n, -np.inf)
        self._unscored, self._unexamined = set(range(n)), set[int]()
        self._foreseen = np.zeros(n, np.bool_)  # `_likely` has dealt with its best move
        self._frozen: set[tuple[int, int]] = set()

    def arcs(self) -> list[tuple[int, int]]:
        return [(parent, child) for child, parents in enumerate(self._parents) for parent in sorted(parents)]

    def freeze(self, pair: tuple[int, int]) -> None:
        """Offer no move between the two."""
        self._frozen.add(pair)

    def thaw(self, pair: tuple[int, int]) -> None:
        self._frozen.discard(pair)
        self._unexamined.update(pair)

    def make(self, move: Move) -> None:
        source, target, kind, _ = move
        if kind != ADD:
            self._unexamined |= self._graph.remove(source, target)
            self._removal_gains[source].pop(target, None)
        if kind != REMOVE:
            self._graph.add(*((source, target) if kind == ADD else (target, source)))
        for child, parents in self._outcome(move):
            self._parents[child] = parents
            self._unscored.add(child)

    def best(self, least: float) -> Move | None:
        """The legal move with the most gain, if that is above `least`."""
        self._score()
        while self._unexamined:
            self._examine(self._unexamined.pop())
        while (top := self._bounds[leader := int(self._bounds.argmax())]) > least:
            level = top - self._tolerance
            tied = (self._best[owner] for owner in (self._bounds >= level).nonzero()[0].tolist())
            first = min(move for moves in tied for move in moves if move.gain >= level)
            stale = next((move for move in (self._best[leader][0], first) if not self._is_legal(move)), None)
            if stale is None:
                return first
            self._examine(stale.owner)
        return None

    def _outcome(self, move: Move) -> list[Family]:
        changes = [(move.target, move.source), (move.source, move.target)][: 1 + (move.kind == REVERSE)]
        return [Family(child, self._parents[child] ^ {parent}) for child, parent in changes]

    def _is_legal(self, move: Move) -> bool:
        (source, target, kind, _), leads = move, self._graph.leads
        if self._frozen and move.pair in self._frozen:
            return False
        if kind == REVERSE:
            return not any(leads(source, parent) for parent in self._parents[target] if parent != source)
        return kind == REMOVE or not leads(target, source)

    def _score(self) -> None:
        """Fetch the rows of the families that have changed."""
        waiting, step = sorted(self._unscored), self._families.batch_size + 1
        for first in range(0, len(waiting), step):
            needed = [Family(child, self._parents[child]) for child in waiting[first : first + step]]
            for (child, parents), row in zip(needed, self._families.rows(needed, self._likely()), strict=True):
                self._rows[child], candidates = row, self._families.candidates[child]
                self._unexamined.add(child)
                for parent in parents:
                    self._set_removal_gain(parent, child, row.item(candidates.searchsorted(parent)))
            if len(waiting) > step:
                self._progress.update(
                    "search: scoring", first / len(waiting), f"{len(waiting) - first:,} variables left"
                )
        self._unscored.clear()

    def _set_removal_gain(self, parent: int, child: int, gain: float) -> None:
        """It is part of the gain of reversing the arc, which is a move of the parent's."""
        self._removal_gains[parent][child] = gain
        candidates = self._families.candidates[parent]
        if (
            parent in self._unscored
            or parent in self._unexamined
            or (at := candidates.searchsorted(child)) == len(candidates)
        ):
            return
        may_lead = self._rows[parent].item(at) + gain >= self._bounds[parent] - 2 * self._tolerance
        if may_lead or any(child in move[:2] for move in self._best[parent]):
            self._unexamined.add(parent)

    def _likely(self) -> Iterator[Family]:
        """The families that the next best moves would lead to. Of an arc's two directions, only the first counts."""
        count, seen = min(2 * self._families.batch_size, len(self._bounds)), set()
        least = max(np.partition(self._bounds, -count)[-count], -self._tolerance)  # all ranks must pick the same
        owners = ((self._bounds >= least) & ~self._foreseen).nonzero()[0].tolist()
        moves = (self._best[owner][0] for owner in owners if owner not in self._unscored)
        for move in sorted(moves, key=lambda move: (-move.gain // self._tolerance, move)):
            self._foreseen[move.owner] = True
            if move.pair not in seen and self._is_legal(move):
                seen.add(move.pair)
                yield from self._outcome(move)

    def _examine(self, owner: int) -> None:
        """List its legal moves within the tolerance of the best, that one first."""
        candidates, row, moves = self._families.candidates[owner], self._rows[owner], list[Move]()
        gains = np.where(self._graph.descendants(owner)[candidates], -np.inf, row)
        if reversible := self._removal_gains[owner]:
            children, at = np.array([*reversible]), candidates.searchsorted([*reversible])
            listed = candidates.take(at, mode="clip") == children if len(candidates) else np.zeros(len(at), np.bool_)
            gains[at[listed]] = row[at[listed]] + np.array([*reversible.values()])[listed]
        level = -np.inf
        while len(gains) and (gain := gains.item(position := gains.argmax())) > level:
            other, gains[position] = candidates.item(position), -np.inf
            if other in reversible:
                move = Move(owner, other, REVERSE, gain)
            else:
                move = Move(other, owner, REMOVE if other in self._parents[owner] else ADD, gain)
            if self._is_legal(move):
                moves.append(move)
                level = moves[0].gain - 2 * self._tolerance
        self._foreseen[owner] = False
        self._best[owner], self._bounds[owner] = moves, moves[0].gain if moves else -np.inf
