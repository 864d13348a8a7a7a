"""Regression trees over a module's observations: sample groups, then join neighbours from the bottom up."""

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpubn.arrays import Bits, Floats, Ints, Lists, offsets
from gpubn.modules.ganesh import random_groups
from gpubn.modules.settings import TREE_STREAMS, TreeSettings
from gpubn.parallel.checkpoint import Record
from gpubn.parallel.job import Job
from gpubn.parallel.partition import Load
from gpubn.parallel.streams import keys_for
from gpubn.results.trees import Forest

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules

BlockScore = Callable[[float, float, float], float]

_SWEEPS_PER_CALL = 100  # fixed, since each call starts a new stream


class Subtree(NamedTuple):
    first: int  # a range of the tree's ordered observations
    end: int
    sums: tuple[float, float, float]
    score: float
    evidence: float  # ln Z: the score summed over all ways of pruning it
    children: tuple["Subtree", ...] = ()


def build_tree(score: BlockScore, sums: Floats, group_of: Ints, by_evidence: bool = True) -> tuple[Ints, Subtree]:
    """`sums` has shape (3, observations). Returns the observations by increasing mean of their group, and the root."""
    counts, totals, squares = (np.bincount(group_of, row) for row in sums)
    ranked = np.argsort(totals / np.maximum(counts, 1), kind="stable")
    start = offsets(np.bincount(group_of)[ranked]).tolist()
    leaves = zip(
        start, start[1:], zip(*(row[ranked].tolist() for row in (counts, totals, squares)), strict=True), strict=False
    )
    row = [Subtree(first, end, block, leaf := score(*block), leaf) for first, end, block in leaves if first < end]

    def join(left: Subtree, right: Subtree) -> tuple[float, Subtree]:
        block = left.sums[0] + right.sums[0], left.sums[1] + right.sums[1], left.sums[2] + right.sums[2]
        whole, apart = score(*block), left.evidence + right.evidence
        joined = Subtree(left.first, right.end, block, whole, float(np.logaddexp(whole, apart)), (left, right))
        return whole - (apart if by_evidence else left.score + right.score), joined

    offers = [*itertools.starmap(join, itertools.pairwise(row))]
    while offers:
        best = max(range(len(offers)), key=lambda at: offers[at][0])
        row[best : best + 2] = [offers[best][1]]
        offers[max(best - 1, 0) : best + 2] = itertools.starmap(
            join, itertools.pairwise(row[max(best - 1, 0) : best + 2])
        )
    return np.argsort(np.argsort(ranked)[group_of], kind="stable").astype(np.int32), row[0]


def pruned(root: Subtree, least_gain: float) -> Iterator[tuple[int, int, int, float]]:
    """Each node's (first, middle, end, score), as `Forest` lists them."""
    stack = [root]
    while stack:
        node = stack.pop()
        splits = node.children and sum(child.score for child in node.children) - node.score > least_gain
        yield node.first, node.children[0].end if splits else node.end, node.end, node.score
        stack += node.children[::-1] if splits else ()


def grow_forest(
    backend: "CpuModules", job: Job, modules: Lists, settings: TreeSettings, seed: int, n_genes: int
) -> Forest:
    """A chain is one module's run of sweeps, and gives a tree per sampled step. `n_genes` scales `score_gain`."""
    m, n_samples = backend.values.shape[1], len(settings.sampled_steps)
    seconds = float(backend.sweep_seconds(random_groups(keys_for(0, 0), m), settings.tree_steps)[0]) + 2e-3 * n_samples

    def grow(block: range) -> Record:
        chains = block.start + job.share(Load.of(np.sqrt(modules.sizes[np.array(block) // settings.tree_runs]))).item
        module, run = np.divmod(chains, settings.tree_runs)
        with job.computing():
            sums = backend.observation_sums(modules.take(module))
            samples = _sample_groups(backend, sums, keys_for(seed, TREE_STREAMS, module, run), settings)
            orders, nodes = np.empty(samples.shape, np.int32), []
            for at, sample in itertools.product(range(len(chains)), range(n_samples)):
                orders[at, sample], root = build_tree(
                    backend.block_score, sums[at], samples[at, sample], settings.merge_score == "evidence"
                )
                nodes += [
                    (chains[at] * n_samples + sample, *node) for node in pruned(root, settings.score_gain * n_genes)
                ]
        table = job.ranks.concatenate(np.array(nodes, np.float64).ravel()).reshape(-1, 5)
        return {
            "order": job.gather(chains, orders).reshape(-1, m),
            "nodes": table[np.argsort(table[:, 0], kind="stable")],
        }

    found = job.in_blocks("trees, modules done", modules.n_rows * settings.tree_runs, seconds / backend.speed, grow)
    tree, first, middle, end = found["nodes"][:, :4].T.astype(np.int64)
    module_of = np.arange(len(found["order"])) // (settings.tree_runs * n_samples)
    return Forest(module_of, found["order"], tree, first, middle, end, found["nodes"][:, 4])


def _sample_groups(backend: "CpuModules", sums: Floats, keys: Bits, settings: TreeSettings) -> Ints:
    """Shape (chains, samples, observations)."""
    group_of, samples = random_groups(keys, sums.shape[2]), []
    for done, wanted in itertools.pairwise([0, *settings.sampled_steps]):
        for step in range(done, wanted, _SWEEPS_PER_CALL):
            group_of = backend.sweep_observations(
                sums, group_of, keys_for(keys, step), min(_SWEEPS_PER_CALL, wanted - step)
            )
        samples.append(group_of)
    return np.stack(samples, axis=1)
