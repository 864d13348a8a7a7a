"""The trees of a random forest: their file, and their votes on new samples."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpubn import options
from gpubn.arrays import Bits, Floats, Ints, expand, offsets
from gpubn.backends.forest_types import LEAF, Trees
from gpubn.errors import InputError
from gpubn.files import PathLike, replacing
from gpubn.parallel.streams import keys_for, uniforms
from gpubn.results.tables import Columns, as_frame

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
FILE_NAME = "forest.npz"
_DESCENTS_PER_CHUNK = 2**20


def tie_keys(samples: Sequence[str]) -> Bits:
    """By name, so that a sample's tie falls the same way whatever the others."""
    return keys_for(0, np.array([zlib.crc32(name.encode()) for name in samples]))


def winners(votes: Ints, keys: Bits) -> Ints:
    """From shape (..., samples, classes): the class with most votes, or -1 if there are none. Ties go by chance."""
    chances = uniforms(keys, votes.shape[-1])
    best, chosen = np.ones(votes.shape[:-1]), np.full(votes.shape[:-1], -1)
    for label in range(votes.shape[-1]):  # NumPy is slow along a short last axis
        lifted = votes[..., label] + chances[:, label]
        chosen, best = np.where(lifted >= best, label, chosen), np.maximum(lifted, best)
    return chosen


def vote_columns(samples: list[str], classes: Sequence[str], votes: Ints) -> Columns:
    with np.errstate(invalid="ignore"):
        shares = votes / votes.sum(1, keepdims=True)
    predicted = [[*classes, "NA"][label] for label in winners(votes, tie_keys(samples))]
    return {"sample": samples, "predicted": predicted} | dict(
        zip(map("votes_{}".format, classes), shares.T.tolist(), strict=True)
    )


@dataclass(frozen=True, eq=False)
class Classifier:
    """Trees that can classify new samples. `genes` lists only those that they use."""

    classes: tuple[str, ...]
    genes: tuple[str, ...] = field(repr=False)
    trees: Trees = field(repr=False)

    @classmethod
    def of(cls, classes: Sequence[str], genes: Sequence[str], trees: Trees) -> "Classifier":
        used = np.unique(trees.gene[trees.gene != LEAF])
        renumbered = np.where(trees.gene == LEAF, LEAF, np.searchsorted(used, trees.gene)).astype(np.int32)
        return cls(tuple(classes), tuple(genes[gene] for gene in used), trees._replace(gene=renumbered))

    def predict(self, data: Any, **reading: Any) -> "pd.DataFrame":
        """Columns `sample`, `predicted`, and the share of votes for each class. Genes are matched by name.

        `data` takes the forms that `random_forest` does, and its `variables`, `header`, `missing` and `layer`.
        """
        return as_frame(self.vote(data, **reading))

    def vote(
        self,
        data: Any,
        variables: options.Variables | None = None,
        header: options.Header | None = None,
        missing: Sequence[str] | None = None,
        layer: str | None = None,
    ) -> Columns:
        from gpubn.tables.load import load_table
        from gpubn.tables.samples import complete_genes, sample_names

        table = load_table(data, variables, header, missing, layer=layer, files_have="rows")
        return vote_columns(sample_names(table, data), self.classes, self._count(complete_genes(table, self.genes)))

    def _count(self, values: Floats) -> Ints:
        trees, n = self.trees, values.shape[1]
        roots, votes = offsets(trees.size)[:-1], np.zeros(n * len(self.classes), np.int64)
        for part in np.array_split(roots, len(roots) * n // _DESCENTS_PER_CHUNK + 1):
            root, sample = np.repeat(part, n), np.tile(np.arange(n), len(part))
            node = root
            while len(node):
                inner = trees.gene[node] != LEAF
                np.add.at(votes, sample[~inner] * len(self.classes) + trees.target[node[~inner]], 1)
                root, sample, node = root[inner], sample[inner], node[inner]
                node = root + trees.target[node] + (values[trees.gene[node], sample] > trees.threshold[node])
        return votes.reshape(n, -1)

    def save(self, path: PathLike) -> None:
        """Write arrays and a JSON header into an .npz file, atomically."""
        header = json.dumps({"format": FORMAT_VERSION, "classes": self.classes, "genes": self.genes})
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, header=np.frombuffer(header.encode(), np.uint8), **self.trees._asdict())


def load_forest(path: PathLike) -> Classifier:
    """Read the folder that a forest was saved to, or its forest.npz. No code is run."""
    path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    remedy = "Give the folder that `gpubn forest` wrote with --classes."
    if not path.is_file():
        raise InputError(f"{path} does not exist. {remedy}")
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            header = json.loads(stored["header"].tobytes())
            if header["format"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer gpubn. Upgrade gpubn.")
            trees = Trees(*(stored[name] for name in Trees._fields))
        forest = Classifier(tuple(header["classes"]), tuple(header["genes"]), trees)
        if _is_sound(forest):
            return forest
    except InputError:
        raise
    except (OSError, ValueError, EOFError, LookupError, TypeError, NotImplementedError, zipfile.BadZipFile):
        pass
    raise InputError(f"{path} is not a whole forest. {remedy}")


def _is_sound(forest: Classifier) -> bool:
    """Children follow their parents within the tree, so every descent ends."""
    size, gene, threshold, target, _ = forest.trees
    if size.min() < 1 or not size.sum() == len(gene) == len(threshold) == len(target):
        return False
    tree, position = expand(size)
    forks = (position < target) & (target + 1 < size[tree]) & (gene >= 0) & (gene < len(forest.genes))
    return bool(np.where(gene == LEAF, (target >= 0) & (target < len(forest.classes)), forks).all())
