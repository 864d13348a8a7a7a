"""The structure step: with the assignment fixed, cut the trees back, then make the best legal split again and again."""

import heapq
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpubn.arrays import Bools, Floats, Ints
from gpubn.backends.module_types import Leaves
from gpubn.modules.segal.network import GrowingNetwork, Node, Split
from gpubn.modules.settings import SegalSettings
from gpubn.parallel.job import Job

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules

LEAST_GAIN = 1e-6
CANDIDATES_PER_REQUEST = 2**22


class Offers(NamedTuple):
    """Each regulator's best split of one node."""

    gain: Floats
    observation: Ints


class Choice(NamedTuple):
    gain: float
    node: Node
    split: Split


class Structure:
    """Offers depend only on a node's observations and its module's genes, and are cached until those change.

    Their legality depends on all other modules, so it is always tested afresh.
    """

    def __init__(self, backend: "CpuModules", job: Job, network: GrowingNetwork, settings: SegalSettings) -> None:
        self._backend, self._job, self._network, self._settings = backend, job, network, settings
        self._offers: list[dict[bytes, Offers]] = [{} for _ in network.roots]
        self._sums: Floats = np.zeros(0)

    def step(self, changed: Bools, scores: Floats) -> None:
        """`changed` flags the modules whose genes have changed since the last step."""
        network, members = self._network, self._network.members()
        self._sums = self._backend.observation_sums(members)
        for module in np.flatnonzero(changed):
            self._offers[module].clear()
        self._search(node for node in network.nodes() if node.split or not network.roots[node.module].split)
        for module in np.argsort(scores / members.sizes, kind="stable"):
            barred = network.barred_regulators(module.item())
            for node in network.roots[module].walk():
                if node.split and ((best := self._best([node], barred)) is None or best.split != node.split):
                    network.cut(node)
        self._grow()

    def _grow(self) -> None:
        network, choices = self._network, dict[int, Choice]()
        leaves, waiting = [root.leaves() for root in network.roots], list[tuple[float, int]]()

        def has_room(module: int, n_splits: int = 1) -> bool:
            return len(leaves[module]) + n_splits <= self._settings.max_splits + 1

        def choose(module: int) -> None:
            if has_room(module) and (best := self._best(leaves[module], network.barred_regulators(module))):
                choices[module] = best
                heapq.heappush(waiting, (-best.gain, module))

        self._search(leaf for module, own in enumerate(leaves) if has_room(module) for leaf in own)
        for module in range(network.n_modules):
            choose(module)
        unsearched = set(choices)
        while waiting:
            _, node, split = choices.pop(module := heapq.heappop(waiting)[1])
            if not network.graph.leads(module, int(network.homes[split.regulator])):
                network.divide(node, split)
                leaves[module] = network.roots[module].leaves()
                if has_room(module) and not all(map(self._is_known, node.children)):
                    # Most waiting splits will be made, so their halves join this request. That keeps requests large.
                    ahead = [choices[other] for other in sorted(unsearched & choices.keys()) if has_room(other, 2)]
                    self._search([*node.children, *(half for c in ahead for half in network.halves(c.node, c.split))])
                    unsearched.clear()
            choose(module)
            unsearched.add(module)

    def _is_known(self, node: Node) -> bool:
        return node.holds.tobytes() in self._offers[node.module]

    def _best(self, nodes: list[Node], barred: Bools) -> Choice | None:
        offers = [self._offers[node.module][node.holds.tobytes()] for node in nodes]
        if not self._settings.cache:
            offers = self._compute(nodes)
        gains = np.where(barred, -np.inf, [offer.gain for offer in offers])
        at, regulator = divmod(int(gains.argmax()), len(barred))
        split = Split(regulator, int(offers[at].observation[regulator]))
        return Choice(float(gains[at, regulator]), nodes[at], split) if gains[at, regulator] > LEAST_GAIN else None

    def _search(self, nodes: Iterable[Node]) -> None:
        unknown = [node for node in nodes if not self._is_known(node)]
        step = max(CANDIDATES_PER_REQUEST // len(self._network.regulators), 1)
        for part in (unknown[first : first + step] for first in range(0, len(unknown), step)):
            for node, offers in zip(part, self._compute(part), strict=True):
                self._offers[node.module][node.holds.tobytes()] = offers

    def _compute(self, nodes: list[Node]) -> list[Offers]:
        """A candidate is a node and a regulator. Those of one node cost alike, so ranks take them in turn."""
        leaves = Leaves(self._sums, np.array([node.module for node in nodes]), np.array([node.holds for node in nodes]))
        mine = self._job.deal(len(nodes) * len(self._network.regulators))
        with self._job.computing():
            found = self._backend.best_splits(leaves, mine, self._settings.min_leaf)
        self._job.book(tests=len(mine))
        return [*map(Offers, *(self._job.collect(part).reshape(len(nodes), -1) for part in found))]
