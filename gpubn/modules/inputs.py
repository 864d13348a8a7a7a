"""What either method starts from, and what it finds."""

from typing import Any, NamedTuple

import numpy as np

from gpubn.arrays import Ints, Lists
from gpubn.results.module_network import Regulation
from gpubn.tables.expression import Expression, digest_of


class Inputs(NamedTuple):
    expression: Expression
    genes: Ints  # that may be in modules; the next two number them from 0
    modules: dict[str, Ints] | None
    clusterings: Ints | None
    regulators: Ints

    def digest(self) -> str:
        lists = self.genes, self.regulators, self.clusterings, *(self.modules or {}).values()
        description = [self.expression.genes, *(np.asarray(part).tolist() for part in lists)]
        return digest_of(description, self.expression.values)


class Found(NamedTuple):
    names: tuple[str, ...]
    members: Lists  # numbered within `Inputs.genes`
    regulation: Regulation | None
    runs: Ints | None  # each GaneSH run's clusters
    facts: dict[str, Any]  # for the summary
