"""A module network as it is being learned: an assignment, a regression tree per module, and the graph between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Bools, Floats, Ints, Lists
from gpubn.backends.module_types import Coclustering
from gpubn.reach import Reach

NONE = -1


class Split(NamedTuple):
    """Observations go left if the regulator is no higher in them than in this one."""

    regulator: int
    observation: int


@dataclass(eq=False)
class Node:
    module: int
    holds: Bools  # [observation]
    split: Split | None = None
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        """Parents before children, and left before right."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children[::-1]

    def leaves(self) -> list["Node"]:
        return [node for node in self.walk() if not node.children]


class GrowingNetwork:
    """`regulators` has shape (candidates, observations), and `genes` gives each one's place in `module_of`, or NONE."""

    def __init__(self, module_of: Ints, regulators: Floats, genes: Ints, splits: Ints | None = None) -> None:
        """`splits` is what the method of that name gave."""
        self.module_of, self.regulators, self.genes = module_of.copy(), regulators, genes
        self.n_modules = int(module_of.max()) + 1
        self.homes = np.where(genes == NONE, self.n_modules, module_of[genes])  # one past the modules for none
        self.graph, self.targets = Reach(self.n_modules), [list[int]() for _ in genes]
        self.roots = [Node(module, np.ones(regulators.shape[1], np.bool_)) for module in range(self.n_modules)]
        for node, split in zip(self.nodes(), [] if splits is None else splits.tolist(), strict=False):
            if split[0] != NONE:
                self.divide(node, Split(*split))

    def nodes(self) -> Iterator[Node]:
        return (node for root in self.roots for node in root.walk())

    def splits(self) -> Ints:
        return np.array([node.split or (NONE, NONE) for node in self.nodes()])

    def members(self) -> Lists:
        return Lists.from_pairs(self.n_modules, self.module_of, np.arange(len(self.module_of)))

    def as_coclustering(self) -> Coclustering:
        group_of = [np.argmax([leaf.holds for leaf in root.leaves()], axis=0) for root in self.roots]
        return Coclustering(self.module_of.astype(np.int32), np.array(group_of, np.int32))

    def halves(self, node: Node, split: Split) -> tuple[Node, Node]:
        low = self.regulators[split.regulator] <= self.regulators[split]
        return Node(node.module, node.holds & low), Node(node.module, node.holds & ~low)

    def barred_regulators(self, module: int) -> Bools:
        """Those that would close a cycle as its parents."""
        return self.graph.descendants(module)[self.homes]

    def barred_homes(self, regulator: int) -> Bools:
        """The modules in which a regulator in use would close a cycle."""
        return np.any([self.graph.descendants(module) for module in set(self.targets[regulator])], axis=0)[:-1]

    def divide(self, node: Node, split: Split) -> None:
        node.split, node.children = split, self.halves(node, split)
        self.targets[split.regulator].append(node.module)
        if self.genes[split.regulator] != NONE:
            self.graph.add(int(self.homes[split.regulator]), node.module)

    def cut(self, top: Node) -> None:
        for split in filter(None, (node.split for node in top.walk())):
            self.targets[split.regulator].remove(top.module)
            if self.genes[split.regulator] != NONE:
                self.graph.remove(int(self.homes[split.regulator]), top.module)
        top.split, top.children = None, ()

    def move(self, gene: int, regulator: int, module: int) -> None:
        """`regulator` is the gene's place among the candidates, or NONE."""
        if regulator != NONE:
            for target in self.targets[regulator]:
                self.graph.add(module, target)
                self.graph.remove(int(self.homes[regulator]), target)
            self.homes[regulator] = module
        self.module_of[gene] = module
