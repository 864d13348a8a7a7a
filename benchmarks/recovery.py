"""How well `gpubn modules`, at its default settings, ranks known regulator-target pairs, beside plain correlation.

python benchmarks/recovery.py [--only TEXT] [--device cpu|cuda] [--threads N]

The figure is the area under the precision-recall curve (average precision) over all pairs of a listed regulator and
another gene. Pairs without a score tie for last place.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from inputs import machine, print_table, reference_file

import gpubn

DATA = ("bsubtilis", "ecoli_precise", "yeast_gasch")


def average_precision(scores: np.ndarray, known: np.ndarray) -> float:
    _, tie = np.unique(-scores, return_inverse=True)
    hits = np.bincount(tie, known)
    return float((hits * np.cumsum(hits) / np.cumsum(np.bincount(tie))).sum() / known.sum())


def row(name: str, **options: Any) -> list[object]:
    data, listed = (reference_file("expression", f"{name}.{suffix}") for suffix in ("tsv.gz", "regulators.txt"))
    options |= {"regulators": listed, "max_edges": 10**8, "quiet": True}
    network = gpubn.learn_modules(data, **options)
    as_peers = gpubn.learn_modules(data, modules=network.modules, discard_perfect_splits=True, **options)
    genes, regulators = pd.Index(network.expression.genes), pd.Index(listed.read_text().split())
    others = regulators.to_numpy()[:, None] != genes.to_numpy()

    def matrix(edges: pd.DataFrame) -> np.ndarray:
        scores = np.zeros(others.shape)
        scores[regulators.get_indexer(edges.regulator), genes.get_indexer(edges.target)] = edges.get("score", 1)
        return scores[others]

    known = matrix(pd.read_csv(reference_file("expression", f"{name}.gold.tsv"), sep="\t"))
    values = np.nan_to_num(network.expression.values)
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    correlation = np.abs(values[genes.get_indexer(regulators)] @ values.T)[others]
    areas = [
        average_precision(scores, known) for scores in (matrix(network.edges), matrix(as_peers.edges), correlation)
    ]
    sizes = f"{network.summary['modules']} ({network.summary['genes_in_modules']:,} genes)"
    return [name, sizes, *(f"{area:.4f}" for area in (*areas, known.mean())), f"{network.summary['seconds']:.0f}"]


def rows(only: str, **options: Any) -> Iterator[list[object]]:
    warnings.simplefilter("ignore", gpubn.GpubnWarning)
    return (row(name, **options) for name in DATA if only in name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int)
    print(machine())
    header = "input", "modules", "gpubn", "without perfect splits", "correlation", "chance", "seconds"
    print_table(header, rows(**vars(parser.parse_args())))
