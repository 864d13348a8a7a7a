"""A module network in the files that Lemon-Tree writes."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from gpubn.arrays import Bools, Floats
from gpubn.results.module_network import ModuleNetwork, Regulation
from gpubn.results.trees import UNIFORM


def module_ids(network: ModuleNetwork) -> list[str]:
    """Lemon-Tree needs numbers: the modules' own if they have them, else their places."""
    names = network.module_names
    return list(names) if all(name.isascii() and name.isdecimal() for name in names) else [*map(str, range(len(names)))]


def is_top(scores: Floats) -> Bools:
    """Strictly above the score that stands a hundredth of the way down."""
    return scores > np.sort(scores)[::-1][(len(scores) + 50) // 100] if len(scores) else scores > 0


def write_lemon_tree_files(network: ModuleNetwork, folder: Path) -> None:
    def write(name: str, lines: Iterator[str]) -> None:
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="")

    ids, genes = module_ids(network), network.expression.genes
    write(
        "tight_clusters.txt",
        (f"{genes[g]}\t{ids[k]}" for g, k in zip(network.members.members, network.members.rows, strict=True)),
    )
    if network.runs:
        clustered, labels = network.runs
        write("cluster_list.txt", (f"cluster.{run}.txt" for run in range(len(labels))))
        for run, row in enumerate(labels):
            write(
                f"cluster.{run}.txt",
                (f"{genes[clustered[at]]}\t{row[at]}" for at in np.argsort(row, kind="stable").tolist()),
            )
    if network.regulation:
        real, random = network.scores(), network.scores(UNIFORM)
        for name, columns in (
            ("allreg", real),
            ("topreg", [c[is_top(real.score)] for c in real]),
            ("randomreg", random),
        ):
            rows = zip(*(column.tolist() for column in columns), strict=True)
            write(
                f"regulators.{name}.txt",
                (f"{genes[gene]}\t{ids[module]}\t{score:10.6f}" for module, gene, score in rows),
            )
        with gzip.GzipFile(folder / "regulators.xml.gz", "wb", compresslevel=1, mtime=0) as file:
            for text in _xml(network, network.regulation, ids):
                file.write(text.encode("iso-8859-1", "xmlcharrefreplace"))


def _xml(network: ModuleNetwork, regulation: Regulation, ids: list[str]) -> Iterator[str]:
    candidates, forest, splits = regulation
    names = [quoteattr(name) for name in network.gene_names(candidates)]
    numerals, split_of = (
        np.array([*map(str, range(forest.order.shape[1]))], object),
        np.cumsum(forest.middle < forest.end) - 1,
    )
    tags = ("Regulator", "RandomRegulator")[: splits.score.shape[1]]
    yield "<?xml version='1.0' encoding='iso-8859-1'?>\n<ModuleNetwork>\n"
    for module, module_id in enumerate(ids):
        lines = [f'<Module id="{module_id}"><RegulationTrees>']
        for tree in range(*np.searchsorted(forest.module, [module, module + 1])):
            lines.append("<Root>")
            n_open = 0
            for node, depth in forest.walk(tree):
                inner = forest.middle[node] < forest.end[node]
                held = ";".join(numerals[np.sort(forest.order[tree, forest.first[node] : forest.end[node]])].tolist())
                lines += ["</TreeNode>"] * (n_open - depth)
                lines.append(f'<TreeNode numChildren="{2 * inner}" score="{forest.score[node]:.12g}" condSet="{held}">')
                for draws, tag in enumerate(tags if inner else ()):
                    drawn = zip(*(field[split_of[node], draws].tolist() for field in splits), strict=True)
                    lines += [
                        f'<{tag} name={names[r]} entropy="{score:.12g}" splitValue="{value!r}"></{tag}>'
                        for r, value, score in drawn
                    ]
                n_open = depth + 1
            lines += ["</TreeNode>"] * n_open + ["</Root>"]
        yield "\n".join([*lines, "</RegulationTrees></Module>\n"])
    yield "</ModuleNetwork>\n"
