"""Breiman's random forest for classes, with the outputs of R's randomForest.

Ranks grow different trees. They add up raw sums in fixed point, which are divided once at the end, so the result is
that of a single process.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpubn.arrays import Bits, Floats, Ints, Lists, offsets
from gpubn.backends.forest_types import IN_BAG, LEAF, Growth, Training, Trees
from gpubn.parallel.checkpoint import Record
from gpubn.parallel.job import Job
from gpubn.parallel.streams import keys_for
from gpubn.results.classifier import winners

if TYPE_CHECKING:
    from gpubn.backends.cpu.forest import CpuForest

SHARE_WITHOUT_REPLACEMENT = 0.632
_VOTES_PER_CHUNK = 2**20


class Importance(NamedTuple):
    gini: Floats  # [gene]
    accuracy: Floats  # [gene, all classes together and then each]
    accuracy_sd: Floats


class Grown(NamedTuple):
    trees: Trees
    choice: Ints  # [tree, sample]: the class that it votes for, or IN_BAG
    importance: Importance
    proximity: Floats | None


def plan_training(label: Ints, supervised: bool, mtry: int, node_size: int, replace: bool, balanced: bool) -> Training:
    """Unsupervised trees tell the real samples from as many synthetic ones."""
    label = label if supervised else np.repeat([0, 1], len(label))
    stratum = label if balanced else np.zeros_like(label)
    strata = Lists.from_pairs(int(stratum.max()) + 1, stratum, np.arange(len(label)))
    n_draws = np.full(strata.n_rows, math.ceil(strata.sizes.min() * (1 if replace else SHARE_WITHOUT_REPLACEMENT)))
    return Training(label, int(label.max()) + 1, strata, n_draws, bool(replace), int(mtry), int(node_size))


def grow_forest(backend: "CpuForest", job: Job, n_trees: int, seed: int, with_proximity: bool) -> Grown:
    training, n_genes = backend.training, len(backend.values)
    scale = 2.0 ** int(62 - math.log2(n_trees * len(training.label)))

    def grow(block: range) -> Record:
        mine = job.ranks.part_of(len(block))  # contiguous, so that the trees stay in order
        with job.computing():
            grown = backend.grow(keys_for(seed, np.arange(mine.start, mine.stop) + block.start))
            leaves = grown.trees.target[offsets(grown.trees.size)[:-1, None] + grown.leaf]
            choice = np.where(grown.leaf == IN_BAG, IN_BAG, leaves).astype(np.int16)
            sums = {"importance": _importance_sums(grown, training, n_genes, scale)}
            sums |= {"pairs": backend.pair_counts(grown.leaf)} if with_proximity else {}
        listed = grown.trees._asdict() | {"choice": choice.ravel()}
        return {name: job.ranks.combine(value, "sum") for name, value in sums.items()} | {
            name: job.ranks.concatenate(value) for name, value in listed.items()
        }

    found = job.in_blocks("trees", n_trees, backend.tree_seconds, grow, summed={"importance", "pairs"})
    means = found["importance"] / (scale * n_trees)
    accuracy, squares = np.hsplit(means[:, 1:], 2)
    importance = Importance(means[:, 0], accuracy, np.sqrt(np.maximum(squares - accuracy**2, 0) / n_trees))
    proximity = None
    if with_proximity:
        proximity = found["pairs"][1] / np.maximum(found["pairs"][0], 1)
        np.fill_diagonal(proximity, 1)
    trees = Trees(*(found[name] for name in Trees._fields))
    return Grown(trees, found["choice"].reshape(n_trees, -1), importance, proximity)


def _importance_sums(grown: Growth, training: Training, n_genes: int, scale: float) -> Ints:
    """A row per gene: its decrease in Gini, its losses of accuracy overall and per class, and their squares."""
    trees, inner = grown.trees, grown.trees.gene != LEAF
    n_out = np.stack([(grown.leaf[:, training.label == k] != IN_BAG).sum(1) for k in range(training.n_classes)], axis=1)
    lost, n_out = grown.lost[inner], np.repeat(n_out, trees.size // 2, axis=0)
    shares = np.column_stack([lost.sum(1), lost]) / np.maximum(np.column_stack([n_out.sum(1), n_out]), 1)
    terms = np.rint(np.column_stack([trees.gini[inner], shares, shares**2]) * scale).astype(np.int64)
    sums = np.zeros((n_genes, terms.shape[1]), np.int64)
    np.add.at(sums, trees.gene[inner], terms)
    return sums


def tally(choice: Ints, label: Ints, keys: Bits) -> tuple[Ints, Floats]:
    """The votes, shape (samples, classes), and the error after each tree: overall, then per class."""
    classes = np.arange(label.max() + 1)
    votes, curves = np.zeros((1, len(label), len(classes)), np.int32), []
    groups = np.column_stack([np.ones(len(label)), label[:, None] == classes])
    for part in np.array_split(choice, min(choice.size * len(classes) // _VOTES_PER_CHUNK + 1, len(choice))):
        votes = votes[-1] + np.cumsum(part[:, :, None] == classes, axis=0, dtype=np.int32)
        chosen = winners(votes, keys)
        with np.errstate(invalid="ignore"):
            curves.append(((chosen != label) & (chosen >= 0)) @ groups / ((chosen >= 0) @ groups))
    return votes[-1], np.vstack(curves)
