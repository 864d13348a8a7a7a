"""`gpubn.random_forest`: from an expression matrix and its classes to a forest and the genes that matter to it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpubn import options
from gpubn.backends.devices import choose_place, open_forest
from gpubn.errors import InputError, some
from gpubn.files import PathLike
from gpubn.memory import check_memory
from gpubn.options import check_choice, check_whole
from gpubn.parallel.job import Job
from gpubn.results.classifier import Classifier, tie_keys, vote_columns, winners
from gpubn.results.random_forest import RandomForest
from gpubn.results.tables import Columns
from gpubn.selection.forest import Grown, Importance, grow_forest, plan_training, tally
from gpubn.summary import summarize, where
from gpubn.tables.load import load_table
from gpubn.tables.samples import Samples, check_complete, label_samples, sample_names
from gpubn.tables.selection import select_variables

MOST_CLASSES = 1000
MOST_TREES = 10_000_000


def random_forest(
    data: Any,
    classes: Any = None,
    *,
    trees: int = 500,
    mtry: int | None = None,
    node_size: int = 1,
    replace: bool = True,
    balanced: bool = False,
    proximity: bool = False,
    seed: int = 0,
    variables: options.Variables | None = None,
    header: options.Header | None = None,
    missing: Sequence[str] | None = None,
    layer: str | None = None,
    device: options.Device = "auto",
    threads: int | None = None,
    comm: Any = None,
    balance: options.Balance = "weighted",
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 300.0,
    quiet: bool = False,
) -> RandomForest:
    """Grow a classification forest as R's randomForest does. A seed gives the same result on any thread and rank count.

    The options from `variables` on are those of `learn`. Trees always grow on the CPU.

    Args:
        data: A DataFrame or array of samples x genes, or the path of a file with a gene in each row.
        classes: As for `rank_product`, but any number of them. Without, the trees tell the samples from synthetic
            ones, which gives proximities.
        mtry: The genes tried at each node. By default, the root of their number.
        node_size: A node with no more distinct samples than this is a leaf.
        replace: Draw each tree's samples with replacement. Otherwise 63.2% are drawn without.
        balanced: Draw as many samples from each class as from the smallest.
        proximity: Count how often two samples share a leaf.
    """
    with Job.start(comm, balance, checkpoint, checkpoint_interval, quiet) as job:
        check_whole("trees", trees, 1, MOST_TREES)
        check_whole("node_size", node_size, 1)
        check_choice("device", device, options.Device)
        options.check_seed(seed)
        if device == "cuda":
            raise InputError("Forests grow on the CPU, since a GPU gains little at this shape. Leave out --device.")
        place = choose_place("cpu", threads, job.ranks)._replace(reason="where forests always grow")
        supervised, proximity = classes is not None, bool(proximity) or classes is None

        def read() -> Samples:
            table = load_table(data, variables, header, missing, place.threads, layer, files_have="rows")
            table = select_variables(table, None)[0]
            samples = label_samples(table, sample_names(table, data), classes, None, "Random forests")
            _check(samples, supervised, node_size)
            n, n_classes = len(samples.names), len(samples.classes.names)
            needed = n * (trees * (30.0 + 4 * n_classes) + 80 * n * proximity) + 13 * samples.values.size
            check_memory(needed * place.node_ranks, f"A forest on {n:,} samples", "Use fewer trees or samples.")
            return samples

        with job.phase("read"):
            samples = job.ranks.from_first(read)
        n_genes = len(samples.genes)
        check_whole("mtry", mtry, 1, n_genes, optional=True)
        label = samples.classes.of_sample
        training = plan_training(label, supervised, mtry or math.isqrt(n_genes), node_size, replace, balanced)
        settings = {"method": "forest", "trees": int(trees), "mtry": training.mtry, "node_size": training.node_size}
        settings |= {"replace": training.replace, "balanced": bool(balanced), "proximity": proximity, "seed": int(seed)}
        kind = f"in {training.n_classes} classes" if supervised else "without classes"
        shape = f"{n_genes:,} genes x {len(label):,} samples {kind}"
        job.progress.say(f"Growing {trees:,} trees on {shape}.\n{where(job, place)}")
        job.resume(lambda: {"data": samples.digest(), **settings})
        with job.phase("start device"):
            backend = open_forest(place, samples.values, training)
        with job.phase("trees"):
            grown = grow_forest(backend, job, trees, seed, proximity)
        with job.phase("tables"):
            tables = _tables(samples, grown, supervised)
        summary = summarize(job, place, settings) | {"data": samples.facts()}
    if not supervised:
        return RandomForest(tables, None, summary)
    by_row = np.array(samples.genes, object)[np.argsort(samples.gene_rows)]
    summary["oob_error"] = np.nan_to_num(tables["error_curve"]["error"][-1], nan=1).item()
    return RandomForest(tables, Classifier.of(samples.classes.names, by_row.tolist(), grown.trees), summary)


def _check(samples: Samples, supervised: bool, node_size: int) -> None:
    check_complete(samples.values, samples.genes, samples.gene_rows)
    if supervised and not 2 <= len(samples.classes.names) <= MOST_CLASSES:
        raise InputError(
            f"A forest needs from 2 to {MOST_CLASSES:,} classes, but these are given: {some(samples.classes.names)}. "
            "Check the class file, or leave it out for proximities alone."
        )
    if node_size >= len(samples.names) or not any(row.min() < row.max() for row in samples.values):
        raise InputError("No tree could split: no gene varies, or --node-size is not below the number of samples.")


def _tables(samples: Samples, grown: Grown, supervised: bool) -> dict[str, Columns]:
    classes, order = samples.classes.names if supervised else [], samples.columns
    names, label = [samples.names[sample] for sample in order], samples.classes.of_sample[order]
    importance = Importance(*(field[samples.gene_rows] for field in grown.importance))
    tables = {"importance": _importance_columns(samples.genes, importance, classes)}
    if grown.proximity is not None:
        tables["proximity"] = {"": names} | dict(zip(names, grown.proximity[order][:, order].tolist(), strict=True))
    if not supervised:
        return tables
    votes, curves = tally(grown.choice[:, order], label, tie_keys(names))
    chosen, confusion = winners(votes, tie_keys(names)), np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (chosen[chosen >= 0], label[chosen >= 0]), 1)
    predicted = dict(zip(map("predicted_{}".format, classes), confusion.tolist(), strict=True))
    errors = dict(zip(["error", *map("error_{}".format, classes)], curves.T.tolist(), strict=True))
    return tables | {
        "votes": {"sample": names, "class": [classes[k] for k in label]} | vote_columns(names, classes, votes),
        "confusion": {"class": classes, **predicted, "error": curves[-1, 1:].tolist()},
        "error_curve": {"trees": [*range(1, len(curves) + 1)], **errors},
    }


def _importance_columns(genes: list[str], importance: Importance, classes: list[str]) -> Columns:
    gini, raw, sd = importance
    scaled = raw / np.where(sd > 0, sd, 1)
    columns = {"gini": gini, "accuracy": raw[:, 0], "accuracy_sd": sd[:, 0], "accuracy_scaled": scaled[:, 0]}
    columns = {f"mean_decrease_{name}": column for name, column in columns.items()}
    for k, name in enumerate(classes, start=1):
        columns |= {f"accuracy_{name}": raw[:, k], f"scaled_{name}": scaled[:, k]}
    return {"gene": genes} | {name: column.tolist() for name, column in columns.items()}
