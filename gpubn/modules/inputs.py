"""What either method starts from, and what it finds."""

import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

from gpubn.arrays import Ints, Lists
from gpubn.results.module_network import Regulation
from gpubn.tables.expression import Expression


class Inputs(NamedTuple):
    expression: Expression
    genes: Ints  # that may be in modules; the next two number them from 0
    modules: dict[str, Ints] | None
    clusterings: Ints | None
    regulators: Ints

    def digest(self) -> str:
        lists = self.genes, self.regulators, self.clusterings, *(self.modules or {}).values()
        digest = hashlib.sha256(
            json.dumps([self.expression.genes, *(np.asarray(part).tolist() for part in lists)]).encode()
        )
        digest.update(np.nan_to_num(self.expression.values, nan=np.inf).data)
        return digest.hexdigest()


class Found(NamedTuple):
    names: tuple[str, ...]
    members: Lists  # numbered within `Inputs.genes`
    regulation: Regulation | None
    runs: Ints | None  # each GaneSH run's clusters
    facts: dict[str, Any]  # for the summary
