"""The reassignment step: with the trees fixed, move genes until none gains.

Ranks find each gene's best module in parallel. Moves that gain apart can lose together, or close a cycle, so they are
then made one by one, the best first, each only if it still gains and is still legal.
"""

from typing import TYPE_CHECKING

import numpy as np

from gpubn.arrays import Bools, Floats
from gpubn.backends.module_types import SCORE
from gpubn.modules.segal.network import NONE, GrowingNetwork
from gpubn.modules.segal.structure import LEAST_GAIN
from gpubn.parallel.job import Job

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules


class Reassignment:
    """What a gene would add to a module, or take from its own, is cached until that module's genes or tree change."""

    def __init__(self, backend: "CpuModules", job: Job, network: GrowingNetwork, cache: bool) -> None:
        self._backend, self._job, self._network, self._cache = backend, job, network, cache
        self._mine = np.array(job.deal(len(network.module_of)), np.int64)
        self._joining, self._leaving = np.zeros((len(self._mine), network.n_modules)), np.zeros(len(self._mine))
        self._regulator_of = np.full(len(network.module_of), NONE)
        self._regulator_of[network.genes[network.genes != NONE]] = np.flatnonzero(network.genes != NONE)
        self._group_of = np.full((network.n_modules, 1), NONE)
        self._stale = np.ones(network.n_modules, np.bool_)

    def step(self) -> tuple[Bools, Floats]:
        """Returns which modules' genes have changed, and all modules' scores."""
        network, state = self._network, self._network.as_coclustering()
        self._stale |= (state.group_of != self._group_of).any(1)
        self._group_of, changed = state.group_of, np.zeros(network.n_modules, np.bool_)
        self._sweep = sweep = self._backend.begin_gene_sweeps([state], np.zeros(1, np.uint64))[0]
        while self._stale.any():
            with self._job.computing():
                proposals = self._propose()
            gains, modules = self._job.collect(proposals).T
            for gene in np.argsort(-gains, kind="stable")[: (gains > LEAST_GAIN).sum()].tolist():
                self._try(gene, int(modules[gene]))
            changed |= self._stale
        first_block = sweep.first_block[: network.n_modules + 1]
        self._stale = changed.copy()  # the next step adds up their sums anew, which may round otherwise
        return changed, np.add.reduceat(sweep.blocks[: first_block[-1], SCORE], first_block[:-1])

    def _propose(self) -> Floats:
        """For each of this rank's genes, the gain of its best legal move, and the module."""
        network, mine, stale = self._network, self._mine, self._stale | (not self._cache)
        own, self._stale = network.module_of[mine], np.zeros_like(stale)
        self._joining[:, stale] = self._backend.joining_gains(self._sweep, mine, stale)
        self._leaving[stale[own]] = self._backend.leaving_gains(self._sweep, mine[stale[own]])
        self._joining[np.arange(len(mine)), own] = -np.inf
        best = self._joining.argmax(1)
        gains = self._joining[np.arange(len(mine)), best] + self._leaving
        for at in np.flatnonzero((gains > LEAST_GAIN) & (self._regulator_of[mine] != NONE)):
            if network.targets[regulator := self._regulator_of[mine[at]]]:
                legal = np.where(network.barred_homes(regulator), -np.inf, self._joining[at])
                best[at], gains[at] = legal.argmax(), legal.max() + self._leaving[at]
        return np.column_stack([gains, best])

    def _try(self, gene: int, module: int) -> None:
        network, regulator = self._network, int(self._regulator_of[gene])
        closes_cycle = regulator != NONE and any(network.graph.leads(k, module) for k in network.targets[regulator])
        if not closes_cycle and self._backend.move_gene(self._sweep, gene, module, LEAST_GAIN):
            self._stale[[network.module_of[gene], module]] = True
            network.move(gene, regulator, module)
