"""The best split of a classification tree's node, found without sorting.

Each gene is ranked once. At a node, the members go into a slot by their rank and set a bit for it, and walking the set
bits visits them in order. Nothing costs time in proportion to the number of genes.
"""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Array, Floats, Ints
from gpubn.backends.cpu.arithmetic import uniform
from gpubn.backends.cpu.jit import inline, routine, signed, unsigned
from gpubn.backends.cpu.lanes import lowest_bit, prefetch
from gpubn.backends.forest_types import LEAF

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
def draw_below(room: Room, n: int) -> int:
    room.key[1] += 1
    return int(uniform(room.key[0], room.key[1]) * n)


@inline
def source_of(room: Room, gene: int, sample: int, n_real: int) -> int:
    """A synthetic sample copies each gene from a real one, drawn anew for each tree."""
    return unsigned(sample if sample < n_real else int(uniform(~room.key[0], gene * n_real + sample) * n_real))


@inline
def _draw_genes(room: Room) -> None:
    for i in range(len(room.drawn)):
        gene = draw_below(room, len(room.mark))
        while room.mark[np.uint64(gene)]:
            gene = draw_below(room, len(room.mark))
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
def best_split(labels: Ints, ranks: Array, room: Room, members: Ints, weight: int) -> tuple[float, int, int]:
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
                room.row[member] = row[source_of(room, drawn[i], member, len(row))]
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
