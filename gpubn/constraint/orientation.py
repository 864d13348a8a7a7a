"""From a skeleton and its colliders to a partially directed graph that has no directed cycle."""

import itertools
from collections.abc import Iterable

from gpubn.arrays import Lists


class PartialDag:
    """Keeps a topological order of its arcs (Pearce and Kelly 2006), which confines the searches for paths."""

    def __init__(self, skeleton: Lists) -> None:
        members = skeleton.members.tolist()
        self.adjacent = [set(members[first:end]) for first, end in itertools.pairwise(skeleton.start.tolist())]
        self.undirected = [set(neighbours) for neighbours in self.adjacent]
        self.parents: list[set[int]] = [set() for _ in self.adjacent]
        self.children: list[set[int]] = [set() for _ in self.adjacent]
        self._place = list(range(skeleton.n_rows))

    def _reach(self, start: int, arcs: list[set[int]], low: int, high: int) -> set[int]:
        """What `arcs` lead to from `start`, passing only places from `low` to `high`."""
        found, stack, place = {start}, [start], self._place
        while stack:
            for node in arcs[stack.pop()]:
                if low <= place[node] <= high and node not in found:
                    found.add(node)
                    stack.append(node)
        return found

    def has_path(self, source: int, target: int) -> bool:
        low, high = self._place[source], self._place[target]
        return low < high and target in self._reach(source, self.children, low, high)

    def direct(self, source: int, target: int) -> None:
        """The arc must close no cycle."""
        place = self._place
        low, high = place[target], place[source]
        if low < high:
            moved = sorted(self._reach(source, self.parents, low, high), key=place.__getitem__)
            moved += sorted(self._reach(target, self.children, low, high), key=place.__getitem__)
            for node, new_place in zip(moved, sorted(place[node] for node in moved), strict=True):
                place[node] = new_place
        self.undirected[source].discard(target)
        self.undirected[target].discard(source)
        self.children[source].add(target)
        self.parents[target].add(source)

    def impose(self, arcs: Iterable[list[int]]) -> list[tuple[int, int]]:
        """Direct edges as the priors demand. One that would close a cycle is dropped, and returned."""
        dropped = []
        for source, target in arcs:
            if self.has_path(target, source):
                dropped.append((source, target))
                for neighbours in (self.adjacent, self.undirected):
                    neighbours[source].discard(target)
                    neighbours[target].discard(source)
            else:
                self.direct(source, target)
        return dropped

    def add_colliders(self, colliders: Iterable[list[int]]) -> int:
        """Direct X -> Z <- Y for each in turn. Returns how many were skipped as they contradict earlier ones."""
        n_skipped = 0
        for x, z, y in colliders:
            if not self.adjacent[z].issuperset((x, y)):  # the priors have dropped an edge
                continue
            if self.has_path(z, x) or self.has_path(z, y):
                n_skipped += 1
            else:
                self.direct(x, z)
                self.direct(y, z)
        return n_skipped

    def _implied(self, a: int, b: int) -> bool:
        """Meek's rules 1 to 3 for the undirected edge a - b."""
        return (
            not self.parents[a] <= self.adjacent[b]
            or not self.children[a].isdisjoint(self.parents[b])
            or any(
                d not in self.adjacent[c] for c, d in itertools.combinations(self.undirected[a] & self.parents[b], 2)
            )
        )

    def _implied_by_rule_4(self, a: int, b: int) -> bool:
        """a - d -> c -> b, with c adjacent to a, and d not to b. Only prior knowledge leads to this."""
        sources = (d for c in self.parents[b] & self.adjacent[a] for d in self.parents[c] & self.undirected[a])
        return any(d not in self.adjacent[b] for d in sources)

    def propagate(self, with_rule_4: bool = False) -> None:
        """Apply Meek's rules in rounds. An edge that is implied both ways stays undirected."""
        touched = set(range(len(self.adjacent)))
        while True:
            nearby = {arc for a in touched for b in self.undirected[a] for arc in ((a, b), (b, a))}
            implied = (arc for arc in nearby if self._implied(*arc) or (with_rule_4 and self._implied_by_rule_4(*arc)))
            listed = {(a, b) for a, b in implied if not self.has_path(b, a)}
            progressed = False
            for a, b in sorted(listed):
                if (b, a) not in listed and not self.has_path(b, a):
                    self.direct(a, b)
                    progressed = True
            if not progressed:
                return
            touched = set(itertools.chain.from_iterable(listed))
            touched = touched.union(*(self.undirected[node] for node in touched if with_rule_4))

    def edges(self) -> list[tuple[int, int, bool]]:
        """(source, target, directed); an undirected edge appears once."""
        arcs = [(a, b, True) for a, children in enumerate(self.children) for b in children]
        return arcs + [(a, b, False) for a, others in enumerate(self.undirected) for b in others if a < b]
