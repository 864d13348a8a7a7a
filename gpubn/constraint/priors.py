"""What is known beforehand, reduced to required and forbidden arcs."""

from typing import NamedTuple, Self

import numpy as np

from gpubn.arrays import Bools, Ints, Lists, pack_bits
from gpubn.backends.candidates import Candidates

NO_TIER = -1


class Priors(NamedTuple):
    required: Lists  # each variable's required children
    forbidden: Lists  # and those that are forbidden one by one
    tier: Ints  # no arc leads from a later tier to an earlier one
    regulator: Bools  # no arc leads out of the others

    @classmethod
    def none(cls, n_variables: int) -> Self:
        nobody = Lists.empty(n_variables)
        return cls(nobody, nobody, np.full(n_variables, NO_TIER), np.ones(n_variables, np.bool_))

    def any(self) -> bool:
        listed = len(self.required.members) + len(self.forbidden.members)
        return bool(listed or (self.tier != NO_TIER).any() or not self.regulator.all())

    def take(self, variables: Ints) -> Self:
        """For some of the variables, numbered anew."""
        number = np.full(len(self.tier), -1)
        number[variables] = np.arange(len(variables))

        def renumbered(arcs: Lists) -> Lists:
            sources, targets = number[arcs.rows], number[arcs.members]
            kept = (sources >= 0) & (targets >= 0)
            return Lists.from_pairs(len(variables), sources[kept], targets[kept])

        return type(self)(
            renumbered(self.required), renumbered(self.forbidden), self.tier[variables], self.regulator[variables]
        )

    def _class_allows(self, sources: Ints, targets: Ints) -> Bools:
        return self.regulator[sources] & ((self.tier[sources] <= self.tier[targets]) | (self.tier[targets] == NO_TIER))

    def allows(self, sources: Ints, targets: Ints) -> Bools:
        return self._class_allows(sources, targets) & ~self.forbidden.holds(sources, targets)

    @property
    def partners(self) -> Lists:
        """The other ends of each variable's required arcs, ascending."""
        return Lists.both_ways(self.required.n_rows, self.required.rows, self.required.members)

    def open_pairs(self, targets: Ints, among: Bools | None = None) -> Candidates:
        """For ascending targets, the (flagged) variables to which an edge is neither required nor forbidden."""
        n = len(self.tier)
        pairs = Candidates.everyone(n, targets)
        if not self.any() and among is None:
            return pairs
        _, examples, kind = np.unique(
            2 * self.tier[targets] + self.regulator[targets], return_index=True, return_inverse=True
        )
        mine, everyone = targets[examples, None], np.arange(n)
        allowed = (self._class_allows(mine, everyone) | self._class_allows(everyone, mine)) & (
            True if among is None else among
        )
        pairs = pairs._replace(bits=pairs.bits & pack_bits(allowed)[kind].ravel())
        sources, ends = self.forbidden.rows, self.forbidden.members
        barred = ~self.allows(ends, sources)
        sources, ends = np.hstack([[sources[barred], ends[barred]], [self.required.rows, self.required.members]])
        pairs = pairs.without(np.concatenate([sources, ends]), np.concatenate([ends, sources]))
        return pairs.with_bits(pairs.bits)

    def pools(self, lists: Lists) -> Lists:
        """A variable without children is in no smallest separating set."""
        return lists if self.regulator.all() else lists.keep(self.regulator[lists.members])
