"""Which nodes of a changing DAG lead to which."""

import heapq
from collections import Counter

import numpy as np

from gpubn.arrays import Bools


class Reach:
    """Each node's descendants, itself included, are the bits of one integer. An arc may be added several times."""

    def __init__(self, n_nodes: int) -> None:
        self.parents: list[Counter[int]] = [Counter() for _ in range(n_nodes)]
        self.children: list[set[int]] = [set() for _ in range(n_nodes)]
        self._below = [1 << node for node in range(n_nodes)]

    def leads(self, source: int, target: int) -> bool:
        return bool(self._below[source] >> target & 1)

    def descendants(self, node: int) -> Bools:
        """With a spare last flag, which is never set."""
        n = len(self._below)
        packed = np.frombuffer(self._below[node].to_bytes(n // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=n + 1, bitorder="little").view(np.bool_)

    def add(self, source: int, target: int) -> None:
        """The arc must close no cycle."""
        self.parents[target][source] += 1
        self.children[source].add(target)
        waiting = [source]
        while waiting:
            if not self.leads(node := waiting.pop(), target):
                self._below[node] |= self._below[target]
                waiting += self.parents[node]

    def remove(self, source: int, target: int) -> set[int]:
        """Returns the nodes that have lost a child or a descendant, and the parents of the latter."""
        self.parents[target] -= Counter([source])
        if source in self.parents[target]:
            return set()
        self.children[source].remove(target)
        waiting, touched = [(0, source)], {source}
        while waiting:  # a node had more descendants than any of its children, so they come first
            node = heapq.heappop(waiting)[1]
            below = 1 << node
            for child in self.children[node]:
                below |= self._below[child]
            for parent in self.parents[node].keys() - touched if below != self._below[node] else ():
                heapq.heappush(waiting, (self._below[parent].bit_count(), parent))
                touched.add(parent)
            self._below[node] = below
        return touched
