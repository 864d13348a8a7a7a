"""`gpubn forest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gpubn
from gpubn.cli import shared
from gpubn.files import check_writable, make_folder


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
    variables: shared.Variables = None,
    header: shared.Header = None,
    missing: shared.Missing = None,
    layer: shared.Layer = None,
    device: shared.Device = "auto",
    threads: shared.Threads = None,
    balance: shared.Balance = "weighted",
    checkpoint: shared.Checkpoint = None,
    checkpoint_interval: shared.CheckpointInterval = 300.0,
    summary: shared.Summary = None,
    quiet: shared.Quiet = False,
) -> None:
    """Grow a random forest that tells classes of samples apart, and rank the genes by their importance to it."""
    flags = dict(locals())
    from gpubn.results.random_forest import FILES

    with shared.launched_ranks() as ranks:
        if ranks.rank == 0:
            make_folder(output)
            check_writable(*(output / name for name in FILES), summary, inputs=(data, classes))
        result = gpubn.random_forest(**shared.keywords(gpubn.random_forest, flags), comm=ranks)
        if ranks.rank == 0:
            result.save(output)
            shared.finish(result.summary, summary, quiet, f"{result.describe()} to {output}")
