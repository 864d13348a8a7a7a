"""Exact draws of splits at tree nodes, without scoring most of them.

Each regulator has an envelope: its number of candidates times a bound on their weights e^score. A proposal picks a
regulator by envelope and a height under it, and is accepted if the regulator's true total weight is above that height.
Envelopes tighten only where a proposal needs it, from a coarse bound to a fine one to the true total. This is rejection
sampling, so the draws are independent and follow the weights exactly.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpubn.arrays import Bits, Floats, Ints, offsets
from gpubn.backends.module_types import Nodes, SplitValues
from gpubn.modules.settings import SplitSettings
from gpubn.parallel.streams import keys_for, uniforms

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules

PROPOSALS_PER_SPLIT = 3
_COARSE, _FINE, _EXACT = range(3)
_PROPOSALS, _VALUES, _UNIFORM = range(3)


class Draws(NamedTuple):
    """Each of shape (nodes, splits). The regulator is -1 at a node that has no candidate."""

    regulator: Ints
    value: Floats
    score: Floats

    @classmethod
    def none(cls, n_nodes: int, n_splits: int) -> "Draws":
        return cls(np.full((n_nodes, n_splits), -1), np.zeros((n_nodes, n_splits)), np.zeros((n_nodes, n_splits)))


class Sampler:
    """For a batch of nodes. `counts` and `bounds` have shape (nodes, regulators); a pair is a flat index into them."""

    def __init__(
        self, backend: "CpuModules", nodes: Nodes, keys: Bits, counts: Ints, bounds: Floats, settings: SplitSettings
    ) -> None:
        self._backend, self._nodes, self._keys, self._settings = backend, nodes, keys, settings
        self._counts, self._width = counts, counts.shape[1]
        with np.errstate(divide="ignore"):
            self._log_counts = np.log(np.arange(counts.max(initial=0) + 1))
        self._envelope = self._log_counts[counts] + bounds
        self._stage = np.zeros(counts.size, np.uint8)
        self._scored = np.zeros(0, np.int64)  # pairs, in the order of the rows of the next two
        self._values = self._scores = np.zeros((0, settings.splits))
        self.n_scored = 0

    def _draw_regulators(self, log_weights: Floats, chances: Floats) -> tuple[Ints, Floats]:
        return self._backend.draw(log_weights.ravel(), np.arange(len(log_weights) + 1) * self._width, chances)

    def weighted(self) -> Draws:
        """In proportion to e^score."""
        n_splits, envelope = self._settings.splits, self._envelope.reshape(-1)
        n_proposals = PROPOSALS_PER_SPLIT * n_splits + 2
        accepted, n_accepted = np.full((len(self._keys), n_splits), -1), np.zeros(len(self._keys), np.int64)
        active, round_ = np.arange(len(self._keys)), 0
        while len(active):
            chances = uniforms(keys_for(self._keys[active], _PROPOSALS, round_), 2 * n_proposals)
            regulators, log_totals = self._draw_regulators(self._envelope[active], chances[:, :n_proposals].copy())
            possible = log_totals > -np.inf
            active, pairs = active[possible], (active[:, None] * self._width + regulators)[possible]
            heights = envelope[pairs] + np.log1p(-chances[possible, n_proposals:])

            self._tighten(np.concatenate([pairs.ravel(), self._rivals(active[n_accepted[active] == 0], round_)]))
            self._score(pairs[heights <= envelope[pairs]])
            passed = heights <= envelope[pairs]
            place = n_accepted[active, None] + np.cumsum(passed, axis=1) - 1
            row, column = np.nonzero(passed & (place < n_splits))
            accepted[active[row], place[row, column]] = pairs[row, column]
            n_accepted[active] += passed.sum(1)
            active, round_ = active[n_accepted[active] < n_splits], round_ + 1

        draws, (node, split) = Draws.none(*accepted.shape), np.nonzero(accepted >= 0)
        order = np.argsort(self._scored)
        row = order[np.searchsorted(self._scored, accepted[node, split], sorter=order)]
        draws.regulator[node, split] = accepted[node, split] % self._width
        draws.value[node, split], draws.score[node, split] = self._values[row, split], self._scores[row, split]
        return draws

    def _rivals(self, nodes: Ints, round_: int) -> Ints:
        """At a large node one loose envelope draws every proposal, so tighten ever more of the next ones with it."""
        n_rivals = min(4**round_, self._width) if round_ else 0
        loose = np.where(self._stage.reshape(-1, self._width)[nodes] == _COARSE, -self._envelope[nodes], np.inf)
        limit = np.partition(loose, n_rivals - 1, axis=1)[:, n_rivals - 1, None] if n_rivals else -np.inf
        row, regulator = np.nonzero((loose <= limit) & (loose < np.inf))
        return nodes[row] * self._width + regulator

    def _tighten(self, pairs: Ints) -> None:
        pairs, envelope = np.unique(pairs[self._stage[pairs] == _COARSE]), self._envelope.reshape(-1)
        bounds = self._backend.bound_finely(self._nodes, *np.divmod(pairs, self._width))
        envelope[pairs] = np.minimum(envelope[pairs], self._log_counts[self._counts.flat[pairs]] + bounds)
        self._stage[pairs] = _FINE

    def _list(self, pairs: Ints) -> SplitValues:
        keep_perfect = not self._settings.discard_perfect_splits
        return self._backend.list_values(
            self._nodes, *np.divmod(pairs, self._width), self._counts.flat[pairs], keep_perfect
        )

    def _scores_of(self, pairs: Ints, listed: SplitValues) -> Floats:
        """-inf for a split that needs too large a beta."""
        scores, betas = self._backend.score_values(self._nodes, *np.divmod(pairs, self._width), listed)
        self.n_scored += len(scores)
        return np.where((betas > self._settings.max_beta) & (betas < np.inf), -np.inf, scores)

    def _score(self, pairs: Ints) -> None:
        """Find true totals. Each pair also draws a value for each of its node's draws, in case it wins that one."""
        pairs = np.unique(pairs[self._stage[pairs] != _EXACT])
        listed = self._list(pairs)
        scores = self._scores_of(pairs, listed)
        chances = uniforms(keys_for(self._keys[pairs // self._width], _VALUES), self._settings.splits)
        picks, self._envelope.flat[pairs] = self._backend.draw(
            scores + self._log_counts[listed.repeats], listed.start, chances
        )
        picks += listed.start[:-1, None]
        self._stage[pairs], self._scored = _EXACT, np.concatenate([self._scored, pairs])
        self._values, self._scores = (
            np.vstack([self._values, listed.value[picks]]),
            np.vstack([self._scores, scores[picks]]),
        )

    def uniform(self, nodes: Ints) -> Draws:
        """With equal chances, at nodes that are known to have a candidate."""
        n_splits, round_ = self._settings.splits, 0
        draws = Draws.none(len(self._keys), n_splits)
        while len(nodes):
            chances = uniforms(keys_for(self._keys[nodes], _UNIFORM, round_), 2 * n_splits)
            regulators, _ = self._draw_regulators(self._log_counts[self._counts[nodes]], chances[:, :n_splits].copy())
            row, split = np.nonzero(draws.regulator[nodes] < 0)
            pairs = nodes[row] * self._width + regulators[row, split]
            listed, before = self._list(pairs), offsets(self._counts.flat[pairs])
            position = before[:-1] + (chances[row, n_splits + split] * np.diff(before)).astype(np.int64)
            at = np.searchsorted(offsets(listed.repeats), position, side="right") - 1
            scores = self._scores_of(
                pairs, SplitValues(np.arange(len(at) + 1), listed.value[at], listed.sign[at], listed.repeats[at])
            )
            draws.regulator[nodes[row], split] = np.where(scores > -np.inf, pairs % self._width, -1)
            draws.value[nodes[row], split], draws.score[nodes[row], split] = listed.value[at], scores
            nodes, round_ = nodes[(draws.regulator[nodes] < 0).any(1)], round_ + 1
        return draws
