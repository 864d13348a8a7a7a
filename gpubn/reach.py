"""Which nodes of a changing DAG lead to which."""

import heapq
from collections import Counter

import numpy as np

from gpubn.arrays import Bools


class Reach:
    """Each node's descendants, itself included, are a row of bits. An arc may be added several times."""

    def __init__(self, n_nodes: int) -> None:
        self.parents: list[Counter[int]] = [Counter() for _ in range(n_nodes)]
        self.children: list[set[int]] = [set() for _ in range(n_nodes)]
        self._below, nodes = np.zeros((n_nodes, n_nodes // 64 + 1), np.uint64), np.arange(n_nodes)
        self._bytes = self._below.view(np.uint8)
        self._bytes[nodes, nodes >> 3] = 1 << (nodes & 7)

    def leads(self, source: int, target: int) -> bool:
        return bool(self._bytes.item(source, target >> 3) >> (target & 7) & 1)

    def descendants(self, node: int) -> Bools:
        """With a spare last flag, which is never set."""
        return np.unpackbits(self._bytes[node], count=len(self._bytes) + 1, bitorder="little").view(np.bool_)

    def add(self, source: int, target: int) -> None:
        """The arc must close no cycle."""
        self.parents[target][source] += 1
        self.children[source].add(target)
        if not self.parents[source]:
            self._below[source] |= self._below[target]
        elif not self.leads(source, target):
            above = (self._bytes[:, source >> 3] & 1 << (source & 7)).nonzero()[0]
            self._below[above[self._bytes[above, target >> 3] & 1 << (target & 7) == 0]] |= self._below[target]

    def remove(self, source: int, target: int) -> set[int]:
        """Returns the nodes that have lost a child or a descendant, and the parents of the latter."""
        self.parents[target] -= Counter([source])
        if source in self.parents[target]:
            return set()
        self.children[source].remove(target)
        waiting, touched = [(0, source)], {source}
        while waiting:  # a node had more descendants than any of its children, so they come first
            node = heapq.heappop(waiting)[1]
            before = self._below[node].tobytes()
            np.bitwise_or.reduce(self._below[[*self.children[node]]], out=self._below[node])
            self._bytes[node, node >> 3] |= 1 << (node & 7)
            for parent in self.parents[node].keys() - touched if before != self._below[node].tobytes() else ():
                heapq.heappush(waiting, (int.from_bytes(self._bytes[parent].data).bit_count(), parent))
                touched.add(parent)
        return touched
