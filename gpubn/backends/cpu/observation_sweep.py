"""GaneSH's sweep over observations, for one cluster of genes at a time. kernels/observation_sweep.cu is its twin."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.backends.cpu.arithmetic import uniform
from gpubn.backends.cpu.blocks import NEW_WEIGHT, Scorer, add_to_all, draw, score_all
from gpubn.backends.cpu.jit import inline, kernel
from gpubn.backends.cpu.lanes import WIDTH
from gpubn.backends.module_types import COUNT, SCORE, SQUARES, SUM


class Chain(NamedTuple):
    """Groups fill the first slots. Observations hold a group's name, which stays when its slot changes."""

    alone: Floats  # [4, observation]
    groups: Floats  # [4, slot]
    joined: Floats  # [4, slot]: each group, changed by what is being moved
    log_weights: Floats
    weights: Ints
    sizes: Ints  # [name]
    slot_of: Ints  # [name]
    name_in: Ints  # [slot]; past the groups, the free names


def new_chain(n_observations: int) -> Chain:
    room = n_observations + 2 * WIDTH
    alone, groups, joined = np.zeros((3, 4, room))
    weights, sizes, slot_of, name_in = np.zeros((4, room), np.int64)
    return Chain(alone, groups, joined, np.zeros(room), weights, sizes, slot_of, name_in)


@kernel
def add_genes(values: Floats, start: Ints, genes: Ints, sums: Floats, first: int, end: int) -> None:
    """The count, sum and sum of squares of each cluster's cells in each observation."""
    for cluster in range(first, end):
        counts, totals, squares = sums[cluster, COUNT], sums[cluster, SUM], sums[cluster, SQUARES]
        for at in range(start[cluster], start[cluster + 1]):
            add_cells(values[genes[at]], len(counts), counts, totals, squares)


@inline
def with_cell(sums: tuple[float, float, float], cell: float) -> tuple[float, float, float]:
    """A count, a sum and a sum of squares, with one more cell unless that is missing."""
    count, value = (1.0, cell) if cell == cell else (0.0, 0.0)
    return sums[0] + count, sums[1] + value, sums[2] + value * value


@inline
def add_cells(cells: Floats, n: int, counts: Floats, totals: Floats, squares: Floats) -> None:
    for i in range(n):
        counts[i], totals[i], squares[i] = with_cell((counts[i], totals[i], squares[i]), cells[i])


@inline
def _copy(source: Floats, slot: int, target: Floats, to: int) -> None:
    for row in range(4):
        target[row, to] = source[row, slot]


@inline
def _close(chain: Chain, slot: int, last: int) -> None:
    """The last group takes an emptied slot."""
    _copy(chain.groups, last, chain.groups, slot)
    chain.name_in[slot], chain.name_in[last] = chain.name_in[last], chain.name_in[slot]
    chain.slot_of[chain.name_in[slot]], chain.slot_of[chain.name_in[last]] = slot, last


@inline
def _choose(
    scorer: Scorer, chain: Chain, n: int, mover: Floats, at: int, own: int, merging: bool, key: int, counter: int
) -> int:
    """The slot to which an observation, or else the group in slot `own`, goes; n stands for a new group."""
    groups, joined, log_weights = chain.groups, chain.joined, chain.log_weights
    padded = (n + WIDTH) // WIDTH * WIDTH  # whole vectors, so that no loop has a scalar tail
    add_to_all(groups, padded, mover[COUNT, at], mover[SUM, at], mover[SQUARES, at], joined)
    for row in range(3):
        joined[row, own] = groups[row, own] - mover[row, at]
    score_all(scorer, joined, padded)
    score = mover[SCORE, at]
    for j in range(padded):
        log_weights[j] = joined[SCORE, j] - groups[SCORE, j] - score if j < n else -np.inf
    if merging:
        log_weights[own] = 0.0
    else:
        log_weights[own] = (
            groups[SCORE, own] - joined[SCORE, own] - score if chain.sizes[chain.name_in[own]] > 1 else -np.inf
        )
        log_weights[n] = NEW_WEIGHT
    return draw(log_weights, padded, chain.weights, key, counter)


@inline
def _start(scorer: Scorer, chain: Chain, sums: Floats, names: Ints) -> int:
    """Names may have gaps. Returns the number of groups."""
    m, n = len(names), 0
    for i in range(m + 1):
        chain.slot_of[i], chain.name_in[i], chain.sizes[i] = i, i, 0
        for row in range(3):
            chain.groups[row, i], chain.alone[row, i] = 0.0, sums[row, i] if i < m else 0.0
    for i in range(m):
        n = max(n, names[i] + 1)
        chain.sizes[names[i]] += 1
        for row in range(3):
            chain.groups[row, names[i]] += sums[row, i]
    score_all(scorer, chain.alone, m)
    score_all(scorer, chain.groups, n)
    for slot in range(n - 1, -1, -1):
        if not chain.sizes[slot]:
            n -= 1
            _close(chain, slot, n)
    return n


@kernel
def sweep_observations(
    scorer: Scorer, chain: Chain, sums: Floats, group_of: Ints, keys: Ints, n_sweeps: int, first: int, end: int
) -> None:
    """Change `group_of` in place. Sweep s uses its stream from 3 m s on: two numbers per pick, then one per merge."""
    m, groups, joined = group_of.shape[1], chain.groups, chain.joined
    for cluster in range(first, end):
        names, key = group_of[cluster], keys[cluster]
        n = _start(scorer, chain, sums[cluster], names)
        for sweep in range(n_sweeps):
            for counter in range(3 * m * sweep, 3 * m * sweep + 2 * m, 2):
                observation = int(uniform(key, counter) * m)
                name = names[observation]
                own = chain.slot_of[name]
                slot = _choose(scorer, chain, n, chain.alone, observation, own, False, key, counter + 1)
                if slot == own or (slot == n and chain.sizes[name] == 1):
                    continue
                _copy(joined, own, groups, own)
                if slot == n:
                    _copy(chain.alone, observation, groups, n)
                    n += 1
                else:
                    _copy(joined, slot, groups, slot)
                names[observation] = chain.name_in[slot]
                chain.sizes[chain.name_in[slot]] += 1
                chain.sizes[name] -= 1
                if not chain.sizes[name]:
                    n -= 1
                    _close(chain, own, n)

            own, counter = 0, 3 * m * sweep + 2 * m
            while own < n:
                slot = _choose(scorer, chain, n, groups, own, own, True, key, counter)
                counter += 1
                if slot == own:
                    own += 1
                    continue
                name, new_name = chain.name_in[own], chain.name_in[slot]
                _copy(joined, slot, groups, slot)
                for i in range(m):
                    names[i] = new_name if names[i] == name else names[i]
                chain.sizes[new_name], chain.sizes[name] = chain.sizes[new_name] + chain.sizes[name], 0
                n -= 1
                _close(chain, own, n)
        for i in range(m):
            names[i] = chain.slot_of[names[i]]
