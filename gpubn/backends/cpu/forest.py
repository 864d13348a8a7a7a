"""Classification trees, grown without sorting.

Each gene is ranked once. At a node, the members go into a slot by their rank and set a bit for it, and walking the set
bits visits them in order. Nothing in a tree costs time in proportion to the number of genes.
"""

import threading
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Array, Bits, Floats, Ints
from gpubn.backends.cpu.arithmetic import uniform
from gpubn.backends.cpu.jit import inline, kernel, routine, signed, unsigned
from gpubn.backends.cpu.lanes import lowest_bit, prefetch
from gpubn.backends.cpu.workers import Workers
from gpubn.backends.forest_types import IN_BAG, LEAF, Growth, Training, Trees

MOST_ATTEMPTS = 30  # at a tree that has a split
_CELLS_PER_CALL = 2**18
_AHEAD = 8  # genes whose ranks are fetched early


class Room(NamedTuple):
    key: Ints  # of the tree's stream, and the position in it
    weight: Ints  # [sample]: how often it was drawn
    members: Ints  # the drawn samples, by node; then the others
    first: Ints  # [node], in `members`
    end: Ints
    drawn: Ints  # [mtry]
    mark: Array  # [gene], int32: 0, except for the genes at hand
    row: Array  # [sample]: one gene's ranks, if some samples are synthetic
    packed: Ints  # [sample]: its weight, and that again from bit 32 if it is of the second class
    slot: Ints  # [rank]: of two classes, the members' `packed` sum; of more, the last member + 1
    earlier: Ints  # [member]: the slot before it came
    bits: Ints  # the ranks in use
    groups: Ints  # the words of `bits` in use
    words: Ints  # the same as a list
    totals: Ints  # [class]
    left: Ints  # [class]
    inverse: Floats  # [weight]; NaN for 0, so that a cut with an empty side never wins
    scores: Floats  # [rank]
    pool: Ints
    raised: Ints  # the members above the lowest rank


@inline
def _below(room: Room, n: int) -> int:
    room.key[1] += 1
    return int(uniform(room.key[0], room.key[1]) * n)


@inline
def _source(room: Room, gene: int, sample: int, n_real: int) -> int:
    """A synthetic sample copies each gene from a real one, drawn anew for each tree."""
    return unsigned(sample if sample < n_real else int(uniform(~room.key[0], gene * n_real + sample) * n_real))


@routine
def _draw_samples(training: Training, room: Room) -> int:
    """Fill the weights and members, and return the number of distinct ones."""
    n, n_in, n_out = len(room.weight), 0, 0
    for sample in range(n):
        room.weight[sample], room.pool[sample] = 0, training.strata.members[sample]
    for stratum in range(len(training.n_draws)):
        first, end = training.strata.start[stratum], training.strata.start[stratum + 1]
        for _ in range(training.n_draws[stratum]):
            at = first + _below(room, end - first)
            room.weight[room.pool[at]] += 1
            if not training.replace:
                room.pool[at], first = room.pool[first], first + 1
    for sample in range(n):
        drawn, room.packed[sample] = room.weight[sample] > 0, room.weight[sample] * (1 + (training.label[sample] << 32))
        room.members[n_in if drawn else n - 1 - n_out] = sample
        n_in, n_out = n_in + drawn, n_out + 1 - drawn
    return n_in


@inline
def _draw_genes(room: Room) -> None:
    for i in range(len(room.drawn)):
        gene = _below(room, len(room.mark))
        while room.mark[np.uint64(gene)]:
            gene = _below(room, len(room.mark))
        room.drawn[i], room.mark[np.uint64(gene)] = gene, 1
    for gene in room.drawn:
        room.mark[np.uint64(gene)] = 0


@inline
def _file_members(room: Room, row: Array, members: Ints, binary: bool) -> int:
    """Put the members in the slots of their ranks, and list the words of `bits` in use. Returns their number."""
    slot, bits, only_word, n_words = room.slot, room.bits, 0, 0
    for i in range(len(members)):
        member = members[i]
        rank = row[np.uint64(member)]
        if binary:
            slot[rank] += room.packed[np.uint64(member)]
        else:
            room.earlier[np.uint64(member)], slot[rank] = slot[rank], member + 1
        if len(bits) == 1:  # in a register
            only_word |= 1 << rank
        else:
            bits[rank >> 6] |= 1 << (rank & 63)
            room.groups[rank >> 12] |= 1 << (rank >> 6 & 63)
    if len(bits) == 1:
        bits[0] = only_word
        return 1
    for group in range(len(room.groups)):
        used, room.groups[group] = room.groups[group], 0
        while used:
            room.words[n_words], n_words, used = 64 * group + lowest_bit(used), n_words + 1, used & (used - 1)
    return n_words


@inline
def _put_lowest_left(room: Room, row: Array, members: Ints, labels: Ints) -> int:
    """Those of the lowest rank start on the left together, which spares visiting a sparse gene's zeros singly."""
    n_raised = 0
    for member in members:
        room.raised[np.uint64(n_raised)] = member
        n_raised += row[np.uint64(member)] > 0
    for label in range(len(room.left)):
        room.left[label] = room.totals[label]
    for member in room.raised[:n_raised]:
        room.left[np.uint64(labels[np.uint64(member)])] -= room.weight[np.uint64(member)]
    return n_raised


@inline
def _scan_two_classes(room: Room, n_words: int, weight: int) -> float:
    """Score the cut after each rank, empty the slots, and return the best score.

    With p of a side's weight W in the second class, its purity is 2 p² / W + W - 2 p. Only p² / W is scored.
    """
    slot, inverse, second, sums, best = room.slot, room.inverse, room.totals[1], 0, -1.0
    for i in range(n_words):
        word = room.words[i]
        used, room.bits[np.uint64(word)] = room.bits[np.uint64(word)], 0
        while used:
            at, used = np.uint64(64 * word + lowest_bit(used)), used & (used - 1)
            sums, slot[at] = sums + slot[at], 0
            on_left, p = sums & 0xFFFFFFFF, sums >> 32
            score = p * p * inverse[np.uint64(on_left)] + (second - p) ** 2 * inverse[np.uint64(weight - on_left)]
            room.scores[at], best = score, score if score > best else best
    return best


@inline
def _purity(room: Room, on_left: int, left_squares: int, weight: int, right_squares: int) -> float:
    return left_squares * room.inverse[np.uint64(on_left)] + right_squares * room.inverse[np.uint64(weight - on_left)]


@inline
def _scan(room: Room, labels: Ints, n_words: int, weight: int) -> float:
    """The same for more classes, whose score is the purity itself. It starts from `_put_lowest_left`."""
    slot, left, totals = room.slot, room.left, room.totals
    on_left, left_squares, right_squares = 0, 0, 0
    for label in range(len(left)):
        on_left, left_squares = on_left + left[label], left_squares + left[label] ** 2
        right_squares += (totals[label] - left[label]) ** 2
    room.scores[0] = score = _purity(room, on_left, left_squares, weight, right_squares)
    best = score if score > 0 else -1.0
    for i in range(n_words):
        word = room.words[i]
        used, room.bits[np.uint64(word)] = room.bits[np.uint64(word)], 0
        while used:
            at, used = np.uint64(64 * word + lowest_bit(used)), used & (used - 1)
            link, slot[at] = slot[at], 0
            while link:
                label, w = unsigned(labels[np.uint64(link - 1)]), room.weight[np.uint64(link - 1)]
                step = w * (2 * left[label] + w)
                left_squares, right_squares = left_squares + step, right_squares + step - 2 * w * totals[label]
                left[label], on_left, link = left[label] + w, on_left + w, room.earlier[np.uint64(link - 1)]
            score = _purity(room, on_left, left_squares, weight, right_squares)
            room.scores[at], best = score, score if score > best else best
    return best


@routine
def _best_split(labels: Ints, ranks: Array, room: Room, members: Ints, weight: int) -> tuple[float, int, int]:
    """The best purity, its gene, and the last rank on the left. A side's purity is sum(class weight²) / its weight.

    Genes come in random order, so keeping the first best breaks their ties fairly.
    """
    best, purity, best_gene, gap, drawn, binary = -1.0, 0.0, LEAF, 0, room.drawn, len(room.totals) == 2
    _draw_genes(room)
    for i in range(len(drawn)):
        prefetch(ranks, drawn[min(i + _AHEAD, len(drawn) - 1)] * ranks.shape[1])
        row = ranks[np.uint64(drawn[i])]
        if len(labels) > len(row):
            for member in members:
                room.row[member] = row[_source(room, drawn[i], member, len(row))]
            row = room.row
        filed = members if binary else room.raised[: _put_lowest_left(room, row, members, labels)]
        n_words = _file_members(room, row, filed, binary)
        score = _scan_two_classes(room, n_words, weight) if binary else _scan(room, labels, n_words, weight)
        if score > best:
            best, best_gene, purity = score, drawn[i], 2 * (score - room.totals[1]) + weight if binary else score
            for member in members:
                gap = signed(row[member]) if room.scores[row[member]] == best else gap
            if purity > weight - 1e-6:  # both sides are pure
                break
    return purity, best_gene, gap


@inline
def _partition(values: Floats, ranks: Array, room: Room, gene: int, gap: int, members: Ints) -> tuple[int, float]:
    """Returns the number on the left, and the midpoint of the values beside the gap."""
    n_left, low, high = 0, -np.inf, np.inf
    for i in range(len(members)):
        source = _source(room, gene, members[i], values.shape[1])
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
            best, best_gene, best_gap = _best_split(training.label, ranks, room, members, weight)
        trees.gene[at + node] = best_gene
        if best_gene == LEAF:
            heaviest = -1.0
            for label in range(len(totals)):
                lifted = totals[label] + _below(room, 2**30) / 2**30  # ties fall by chance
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
        at + trees.target[node] + (values[gene, _source(room, gene, sample, values.shape[1])] > trees.threshold[node])
    )


@routine
def _try_out(training: Training, values: Floats, room: Room, grown: Growth, tree: int, at: int, n_in: int) -> None:
    """Send the samples outside the bag down the tree, and again with each gene of their path shuffled among them.

    A gene's shuffle is the tree's one shuffle, turned by a random amount. Its losses go to its first node.
    """
    trees, out, mark, shuffled, turn = grown.trees, room.members[n_in:], room.mark, room.pool, room.first
    for i in range(len(out)):
        other = _below(room, i + 1)
        shuffled[i] = shuffled[other]
        shuffled[other] = out[i]
    for node in range(trees.size[tree]):
        turn[node], room.end[node], gene = _below(room, len(out)), -1, trees.gene[at + node]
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
