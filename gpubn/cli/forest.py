"""`gpubn forest`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import gpubn
from gpubn.cli import shared
from gpubn.files import check_writable, make_folder


@shared.also_takes(shared.reading, shared.running)
def forest(
    data: shared.Matrix,
    output: shared.Folder,
    classes: Annotated[
        Path | None, Option(help="Lines of sample and class. Without it, the forest only measures proximity.")
    ] = None,
    trees: Annotated[int, Option(help="The number of trees.")] = 500,
    mtry: Annotated[int | None, Option(help="Genes tried at a node. By default, the root of their number.")] = None,
    node_size: Annotated[int, Option(help="A node with this many distinct samples is a leaf.")] = 1,
    replace: Annotated[bool, Option(help="Draw a tree's samples with replacement, or 63.2% without.")] = True,
    balanced: Annotated[bool, Option("--balanced", help="Draw as many from each class as from the smallest.")] = False,
    proximity: Annotated[bool, Option("--proximity", help="Count how often two samples share a leaf.")] = False,
    seed: shared.Seed = 0,
    **flags: Any,
) -> None:
    """Grow a random forest that tells classes of samples apart, and rank the genes by their importance to it."""
    flags |= locals()
    from gpubn.results.random_forest import FILES

    def check() -> None:
        make_folder(output)
        check_writable(*(output / name for name in FILES), flags["summary"], inputs=(data, classes))

    def write(result: "gpubn.RandomForest") -> str:
        result.save(output)
        return f"{result.describe()} to {output}"

    shared.run(gpubn.random_forest, flags, check, write)
