"""Hill climbing, and the tabu search that goes on from its summit."""

import math
from collections import Counter, deque

import numpy as np

from gpubn.arrays import Ints, Lists
from gpubn.constraint.tester import Tester
from gpubn.scoring.families import Families
from gpubn.scoring.gains import Score
from gpubn.scoring.moves import ADD, Move, Moves

TABU_LENGTH = 30
MOST_GAINS = 16  # between one pair: with gaps or exact fits, gains can lead round in a circle


class Climb:
    def __init__(self, tester: Tester, score: Score, max_parents: int | None, skeleton: Lists | None) -> None:
        self._job, self._tolerance, self._n_variables = tester.job, score.tolerance, tester.n_variables
        self._moves = Moves(Families(tester, score, max_parents, skeleton), score.tolerance, self._job.progress)
        for arc in zip(tester.priors.required.rows.tolist(), tester.priors.required.members.tolist(), strict=True):
            self._moves.make(Move(*arc, ADD, 0.0))
        self._made: list[Move] = []
        self._gained = self._most_gained = 0.0
        self._n_to_best = 0  # the moves that lead to the best graph so far
        self._tabu: deque[tuple[int, int]] = deque()
        self._n_gains = Counter[tuple[int, int]]()

    def run(self, patience: int) -> Ints:
        """The arcs of the best DAG, shape (arcs, 2). The search ends after `patience` moves that find no better one."""
        if saved := self._job.checkpoint.recall("search, moves"):
            for source, target, kind, gain in saved["moves"].tolist():
                self._make(Move(int(source), int(target), int(kind), gain))
        while move := self._moves.best(-math.inf if len(self._made) - self._n_to_best < patience else self._tolerance):
            self._make(move)
            if self._job.step_is_due():
                self._report(move)
        for move in reversed(self._made[self._n_to_best :]):
            self._moves.make(move.inverse())
        while self._tabu:
            self._release(self._tabu.pop())
        while move := self._moves.best(self._tolerance):  # any that were tabu at the best graph
            self._make(move)
        return np.array(self._moves.arcs(), np.int64).reshape(-1, 2)

    def _make(self, move: Move) -> None:
        self._moves.make(move)
        self._made.append(move)
        self._gained += move.gain
        if self._gained > self._most_gained + self._tolerance / 2:
            self._most_gained, self._n_to_best = self._gained, len(self._made)
        self._n_gains[move.pair] += move.gain > self._tolerance
        if self._n_gains[move.pair] >= MOST_GAINS:
            self._moves.freeze(move.pair)
        if move.gain <= self._tolerance and len(self._made) > self._n_to_best:
            self._moves.freeze(move.pair)
            self._tabu.append(move.pair)
            if len(self._tabu) > min(TABU_LENGTH, self._n_variables):
                self._release(self._tabu.popleft())

    def _release(self, pair: tuple[int, int]) -> None:
        if self._n_gains[pair] < MOST_GAINS:
            self._moves.thaw(pair)

    def _report(self, move: Move) -> None:
        if self._job.checkpoint.path:
            self._job.checkpoint.keep("search, moves", {"moves": np.array(self._made, np.float64)})
        # Gains fall about geometrically, to 0 at the summit.
        fraction = 1 - math.log1p(max(move.gain, 0)) / math.log1p(max(self._made[0].gain, move.gain, 1))
        self._job.progress.update(f"search: {len(self._made):,} moves", fraction, f"the last gained {move.gain:,.1f}")
