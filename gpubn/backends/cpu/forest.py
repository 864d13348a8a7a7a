"""Classification trees on all cores: growing them, and trying them on the samples outside their bags."""

import threading

import numpy as np

from gpubn.arrays import Array, Bits, Floats, Ints
from gpubn.backends.cpu.gini import Room, best_split, draw_below, source_of
from gpubn.backends.cpu.jit import inline, kernel, routine
from gpubn.backends.cpu.workers import Workers
from gpubn.backends.forest_types import IN_BAG, LEAF, Growth, Training, Trees

MOST_ATTEMPTS = 30  # at a tree that has a split
_CELLS_PER_CALL = 2**18


@routine
def _draw_samples(training: Training, room: Room) -> int:
    """Fill the weights and members, and return the number of distinct ones."""
    n, n_in, n_out = len(room.weight), 0, 0
    for sample in range(n):
        room.weight[sample], room.pool[sample] = 0, training.strata.members[sample]
    for stratum in range(len(training.n_draws)):
        first, end = training.strata.start[stratum], training.strata.start[stratum + 1]
        for _ in range(training.n_draws[stratum]):
            at = first + draw_below(room, end - first)
            room.weight[room.pool[at]] += 1
            if not training.replace:
                room.pool[at], first = room.pool[first], first + 1
    for sample in range(n):
        drawn, room.packed[sample] = room.weight[sample] > 0, room.weight[sample] * (1 + (training.label[sample] << 32))
        room.members[n_in if drawn else n - 1 - n_out] = sample
        n_in, n_out = n_in + drawn, n_out + 1 - drawn
    return n_in


@inline
def _partition(values: Floats, ranks: Array, room: Room, gene: int, gap: int, members: Ints) -> tuple[int, float]:
    """Returns the number on the left, and the midpoint of the values beside the gap."""
    n_left, low, high = 0, -np.inf, np.inf
    for i in range(len(members)):
        source = source_of(room, gene, members[i], values.shape[1])
        if ranks[gene, source] <= gap:
            members[i], members[n_left], n_left = members[n_left], members[i], n_left + 1
            low = max(low, values[gene, source])
        else:
            high = min(high, values[gene, source])
    return n_left, (low + high) / 2 if (low + high) / 2 < high else low


@routine
def _grow(training: Training, values: Floats, ranks: Array, room: Room, trees: Trees, at: int, n_in: int) -> int:
    """Write a tree's nodes from position `at`, and return their number."""
    room.first[0], room.end[0], n_nodes, node, totals = 0, n_in, 1, 0, room.totals
    while node < n_nodes:
        members, weight, squares = room.members[room.first[node] : room.end[node]], 0, 0
        for label in range(len(totals)):
            totals[label] = 0
        for member in members:
            totals[training.label[member]] += room.weight[member]
        for total in totals:
            weight, squares = weight + total, squares + total * total
        best, best_gene, best_gap = -1.0, LEAF, 0
        if squares < weight * weight and len(members) > training.node_size:
            best, best_gene, best_gap = best_split(training.label, ranks, room, members, weight)
        trees.gene[at + node] = best_gene
        if best_gene == LEAF:
            heaviest = -1.0
            for label in range(len(totals)):
                lifted = totals[label] + draw_below(room, 2**30) / 2**30  # ties fall by chance
                if lifted > heaviest:
                    heaviest, trees.target[at + node] = lifted, label
        else:
            n_left, trees.threshold[at + node] = _partition(values, ranks, room, best_gene, best_gap, members)
            trees.target[at + node], trees.gini[at + node] = n_nodes, max(best - squares / weight, 0.0)
            room.first[n_nodes], room.end[n_nodes + 1] = room.first[node], room.end[node]
            room.end[n_nodes] = room.first[n_nodes + 1] = room.first[node] + n_left
            n_nodes += 2
        node += 1
    return n_nodes


@inline
def _step(values: Floats, room: Room, trees: Trees, at: int, node: int, sample: int) -> int:
    gene = trees.gene[node]
    return (
        at + trees.target[node] + (values[gene, source_of(room, gene, sample, values.shape[1])] > trees.threshold[node])
    )


@routine
def _try_out(training: Training, values: Floats, room: Room, grown: Growth, tree: int, at: int, n_in: int) -> None:
    """Send the samples outside the bag down the tree, and again with each gene of their path shuffled among them.

    A gene's shuffle is the tree's one shuffle, turned by a random amount. Its losses go to its first node.
    """
    trees, out, mark, shuffled, turn = grown.trees, room.members[n_in:], room.mark, room.pool, room.first
    for i in range(len(out)):
        other = draw_below(room, i + 1)
        shuffled[i] = shuffled[other]
        shuffled[other] = out[i]
    for node in range(trees.size[tree]):
        turn[node], room.end[node], gene = draw_below(room, len(out)), -1, trees.gene[at + node]
        if gene != LEAF and not mark[gene]:
            mark[gene] = node + 1
    for i in range(len(out)):
        sample, label, leaf, fork = out[i], training.label[out[i]], at, at
        while trees.gene[leaf] != LEAF:
            leaf = _step(values, room, trees, at, leaf, sample)
        grown.leaf[tree, sample] = leaf - at
        while fork != leaf:
            gene, onward = trees.gene[fork], _step(values, room, trees, at, fork, sample)
            home = mark[gene] - 1
            partner = shuffled[i + turn[home] - (len(out) if i + turn[home] >= len(out) else 0)]
            node = _step(values, room, trees, at, fork, partner)
            if node != onward and room.end[home] != i:  # only where the shuffle first leads off the path
                room.end[home] = i
                while trees.gene[node] != LEAF:
                    node = _step(values, room, trees, at, node, partner if trees.gene[node] == gene else sample)
                grown.lost[at + home, label] += int(trees.target[leaf] == label) - int(trees.target[node] == label)
            fork = onward
    for gene in trees.gene[at : at + trees.size[tree]]:
        mark[max(gene, 0)] = 0


@kernel
def grow_trees(training: Training, values: Floats, ranks: Array, room: Room, keys: Ints, grown: Growth) -> int:
    """Returns the number of nodes."""
    at = 0
    for tree in range(len(keys)):
        room.key[0], room.key[1] = keys[tree], 0
        for _ in range(MOST_ATTEMPTS):
            n_in = _draw_samples(training, room)
            grown.trees.size[tree] = _grow(training, values, ranks, room, grown.trees, at, n_in)
            if grown.trees.size[tree] > 1:
                break
        _try_out(training, values, room, grown, tree, at, n_in)
        at += grown.trees.size[tree]
    return at


@kernel
def count_pairs(leaf: Ints, counts: Ints, first: int, end: int) -> None:
    """For some samples and all others: the trees in which both are out of the bag, and those in which they meet."""
    for sample in range(first, end):
        both, same = counts[0, sample], counts[1, sample]
        for leaves in leaf:
            own = leaves[sample]
            if own != IN_BAG:
                for other in range(len(both)):
                    both[other] += leaves[other] != IN_BAG
                    same[other] += leaves[other] == own


class CpuForest:
    """`values` has shape (genes, real samples)."""

    def __init__(self, values: Floats, training: Training, n_threads: int) -> None:
        self.values, self.training, (n_genes, n_real) = values, training, values.shape
        self._workers, self._per_thread = Workers(n_threads), threading.local()
        self._ranks = np.zeros(values.shape, np.uint8 if n_real <= 256 else np.uint32)
        self._workers.map(self._rank, np.full(n_genes, 2e-7 * n_real))  # overrated, for slices that stay in the cache
        n = len(training.label)
        self.tree_seconds = 2e-9 * training.mtry * n * np.log2(n)

    def _rank(self, first: int, end: int) -> None:
        order = np.argsort(self.values[first:end], axis=1)
        rises = np.diff(np.take_along_axis(self.values[first:end], order, 1)) > 0
        np.put_along_axis(self._ranks[first:end], order[:, 1:], np.cumsum(rises, axis=1, dtype=self._ranks.dtype), 1)

    def _room(self) -> Room:
        if not hasattr(self._per_thread, "room"):
            (n_genes, n_real), n, n_classes = self.values.shape, len(self.training.label), self.training.n_classes
            sizes = {"key": 2, "first": 2 * n, "end": 2 * n, "drawn": self.training.mtry}
            sizes |= {"bits": -(-n_real // 64), "groups": -(-n_real // 4096), "totals": n_classes, "left": n_classes}
            room = Room._make(np.zeros(sizes.get(name, n), np.int64) for name in Room._fields)
            inverse = np.append(np.nan, 1 / np.arange(1, n + 1))
            self._per_thread.room = room._replace(
                mark=np.zeros(n_genes, np.int32),
                inverse=inverse,
                scores=np.zeros(n),
                row=np.zeros(n, self._ranks.dtype),
            )
        return self._per_thread.room

    def grow(self, keys: Bits) -> Growth:
        """A tree per key."""
        n, n_classes = len(self.training.label), self.training.n_classes

        def run(first: int, end: int) -> Growth:
            grown = Growth.empty(end - first, n, n_classes)
            arrays = self.values, self._ranks, self._room(), keys[first:end].view(np.int64)
            return grown.cut(grow_trees(self.training, *arrays, grown))

        seconds = max(self.tree_seconds, 0.1 * n * (n_classes + 6) / _CELLS_PER_CALL / 8)
        return Growth.join([Growth.empty(0, n, n_classes), *self._workers.map(run, np.full(len(keys), seconds))])

    def pair_counts(self, leaf: Ints) -> Ints:
        """Shape (2, real samples, real samples); see `count_pairs`."""
        n = self.values.shape[1]
        counts, leaf = np.zeros((2, n, n), np.int32), np.ascontiguousarray(leaf[:, :n])
        self._workers.map(lambda *rows: count_pairs(leaf, counts, *rows), np.full(n, 1e-10 * leaf.size))
        return counts
