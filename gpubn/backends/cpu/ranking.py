"""Sums of ranks on all cores. kernels/ranking.cu is the twin of the kernels."""

import functools
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Array, Bits, Floats, Ints
from gpubn.backends.cpu.arithmetic import first_at_least, uniform
from gpubn.backends.cpu.jit import inline, kernel, routine, signed, unsigned
from gpubn.backends.cpu.lanes import WIDTH, bits_of, count_bits, less, load, splat
from gpubn.backends.cpu.workers import Workers
from gpubn.backends.ranking import ASCENDING, DESCENDING, PRESENT, Comparisons, RankSums

CROWDED = 128  # a fuller bucket is sorted, since counting in it would be quadratic
_ABSENT = 2**63 - 1
_SCATTER = 0x5851F42D4C957F2D


class Room(NamedTuple):
    keys: Ints  # [gene]: integers in the order of the values
    bucket: Array  # [gene], uint32; the missing values have the last
    start: Array  # [bucket], uint32
    grouped: Ints  # the keys by bucket, and a vector of padding
    twice_rank: Array  # [gene], uint32
    stack: Ints
    seen: Ints  # [hash, key or twice its rank]: full buckets mostly hold ties


def new_room(n_genes: int) -> Room:
    n_buckets = n_genes // 4 * 2 + 2
    bucket, start, twice_rank = (np.zeros(size, np.uint32) for size in (n_genes, n_buckets + 2, n_genes))
    keys, grouped, stack = (np.full(size, _ABSENT) for size in (n_genes, n_genes + WIDTH, 128))
    return Room(
        keys, bucket, start, grouped, twice_rank, stack, np.zeros((1 << (n_genes // 8).bit_length(), 2), np.int64)
    )


@kernel
def shuffle(values: Floats, keys: Ints, shuffled: Floats, first: int, end: int) -> None:
    """Rows of `shuffled`, by Fisher and Yates from the inside out."""
    for row in range(first, end):
        source, out = values[row % len(values)], shuffled[row]
        for gene in range(len(out)):
            other = np.uint64(np.int64(uniform(keys[row], gene) * (gene + 1)))
            out[gene] = out[other]
            out[other] = source[gene]


@routine
def _sort(keys: Ints, low: int, high: int, stack: Ints) -> None:
    """Quicksort in three ways, since a crowded bucket mostly holds ties."""
    depth = 0
    while high - low > 1 or depth:
        if high - low <= 1:
            depth -= 2
            low, high = stack[depth], stack[depth + 1]
            continue
        pivot, below, at, above = keys[low + int(uniform(low, high) * (high - low))], low, low, high
        while at < above:
            key = keys[at]
            if key > pivot:
                above -= 1
                keys[at], keys[above] = keys[above], key
            else:
                if key < pivot:
                    keys[at], keys[below] = keys[below], key
                    below += 1
                at += 1
        if below - low < high - above:
            stack[depth], stack[depth + 1], high = above, high, below
        else:
            stack[depth], stack[depth + 1], low = low, below, above
        depth += 2


@inline
def _group(room: Room, first: Floats, second: Floats, divided: bool, centre: float, steepness: float) -> None:
    keys, bucket, start, grouped = room.keys, room.bucket, room.start, room.grouped
    n_buckets = len(start) - 2
    half = n_buckets // 2
    for gene in range(len(keys)):
        value = (first[gene] / second[gene] if divided else first[gene] - second[gene]) + 0.0  # -0 becomes +0
        distance, bits = np.float32((value - centre) * steepness), bits_of(value)
        inwards = np.int32(np.float32(half - 0.5) / (np.float32(1) + abs(distance))) if value == value else 0
        keys[gene] = bits ^ (bits >> 63 & _ABSENT) if value == value else _ABSENT
        bucket[gene] = (inwards if distance < 0 else n_buckets - 1 - inwards) if value == value else n_buckets
    for at in range(len(start)):
        start[at] = 0
    for gene in range(len(keys)):
        start[bucket[gene]] += 1
    total, fullest = 0, 0
    for at in range(len(start)):
        total, fullest = total + start[at], max(fullest, start[at])
        start[at] = total
    for gene in range(len(keys)):
        position = np.uint32(start[bucket[gene]] - 1)
        grouped[position], start[bucket[gene]] = keys[gene], position
    for at in range(n_buckets if fullest > CROWDED else 0):
        if start[at + 1] - start[at] > CROWDED:
            _sort(grouped, signed(start[at]), signed(start[at + 1]), room.stack)


@inline
def _balance(grouped: Ints, at: int, key: int) -> int:
    """A vector's share of twice the rank. It may reach into later buckets, whose keys are all larger and add 0."""
    mates = load(grouped, at)
    return WIDTH + count_bits(less(mates, splat(key))) - count_bits(less(splat(key), mates))


@inline
def _rank(room: Room) -> None:
    grouped, seen = room.grouped, room.seen
    for slot in range(len(seen)):
        seen[slot, 0] = _ABSENT
    for gene in range(len(room.keys)):
        key, bucket = room.keys[gene], room.bucket[gene]
        low, high = signed(room.start[bucket]), signed(room.start[np.uint32(bucket + 1)])
        if high - low <= WIDTH:
            room.twice_rank[gene] = 2 * low + 1 + _balance(grouped, low, key)
            continue
        slot = unsigned((key + (key >> 29)) * _SCATTER >> 48 & len(seen) - 1)
        if key != seen[slot, 0] and key != _ABSENT:
            if high - low <= CROWDED:
                twice_rank = 2 * low + 1
                for at in range(low, high, WIDTH):
                    twice_rank += _balance(grouped, at, key)
            else:
                twice_rank = first_at_least(grouped, low, high, key) + first_at_least(grouped, low, high, key + 1) + 1
            seen[slot, 0], seen[slot, 1] = key, twice_rank
        room.twice_rank[gene] = seen[slot, 1]


@kernel
def add_ranks(
    matrices: Floats, comparisons: Comparisons, maps: Floats, room: Room, sums: Ints, first: int, end: int
) -> None:
    """An item is one comparison in one matrix. `sums` starts at the matrix of the first item."""
    n_comparisons, terms = len(maps), comparisons.terms
    for item in range(first, end):
        matrix, at = matrices[item // n_comparisons], item % n_comparisons
        samples = matrix[comparisons.first[at]], matrix[comparisons.second[at]]
        _group(room, samples[0], samples[1], comparisons.divided, maps[at, 0], maps[at, 1])
        _rank(room)
        out, mirror = sums[item // n_comparisons - first // n_comparisons], 2 * np.int64(room.start[-2]) + 2
        ascending, descending, present = out[ASCENDING], out[DESCENDING], out[PRESENT]
        for gene in range(len(room.keys)):
            if room.keys[gene] != _ABSENT:
                ascending[gene] += terms[room.twice_rank[gene]]
                descending[gene] += terms[np.uint64(mirror - room.twice_rank[gene])]
                present[gene] += 1


class CpuRankSums(RankSums):
    seconds_per_value = 5e-9
    batch_bytes = 2**24

    def __init__(self, values: Floats, comparisons: Comparisons, n_threads: int) -> None:
        super().__init__(values, comparisons)
        self._workers = Workers(n_threads)

    def _sums(self, matrices: Floats, maps: Floats, items: range) -> Ints:
        n_genes, sums = matrices.shape[2], np.zeros((len(matrices), 3, matrices.shape[2]), np.int64)

        def run(first: int, end: int) -> tuple[int, Ints]:
            first, end = items.start + first, items.start + end
            part = np.zeros_like(sums[first // len(maps) : (end - 1) // len(maps) + 1])
            add_ranks(matrices, self.comparisons, maps, new_room(n_genes), part, first, end)
            return first // len(maps), part

        for matrix, part in self._workers.map(run, np.full(len(items), self.seconds_per_value * n_genes)):
            sums[matrix : matrix + len(part)] += part
        return sums

    def observed(self, comparisons: range) -> Ints:
        return self._sums(self.values[None], self.observed_maps, comparisons)

    def shuffled(self, keys: Bits) -> Ints:
        rows = np.empty((keys.size, self.values.shape[1]))
        mix = functools.partial(shuffle, self.values, keys.ravel().view(np.int64), rows)
        self._workers.map(mix, np.full(len(rows), 3e-9 * rows.shape[1]))
        return self._sums(rows.reshape(*keys.shape, -1), self.shuffled_maps, range(len(keys) * len(self.shuffled_maps)))
