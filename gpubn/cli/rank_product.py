"""`gpubn rank-product`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import gpubn
from gpubn import options
from gpubn.cli import shared
from gpubn.files import check_writable


def rank_product(
    data: shared.Matrix,
    output: Annotated[Path, Option("--output", "-o", help="The table of genes: .tsv or .csv.", metavar="FILE")],
    classes: Annotated[
        Path | None, Option(help="Lines of sample and class. Without it, every sample is a ratio of one class.")
    ] = None,
    origins: Annotated[
        Path | None, Option(help="Lines of sample and origin (study, batch). Pairs stay within an origin.")
    ] = None,
    statistic: Annotated[
        options.RankStatistic, Option(help="The geometric mean of the ranks, or the mean.")
    ] = "product",
    logged: Annotated[bool, Option(help="Whether the values are logarithms.")] = True,
    impute: Annotated[bool, Option("--impute", help="Fill gaps with the gene's mean within the origin.")] = False,
    permutations: Annotated[int, Option(help="The shuffles behind the p-values.")] = 100,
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
    """Find the genes that are up or down between two classes, or in one class of ratios."""
    flags = dict(locals())
    from gpubn.results.tables import separator_of

    with shared.launched_ranks() as ranks:
        if ranks.rank == 0:
            check_writable(output, summary, inputs=(data, classes, origins))
            separator_of(output)
        result = gpubn.rank_product(**shared.keywords(gpubn.rank_product, flags), comm=ranks)
        if ranks.rank == 0:
            result.save(output)
            shared.finish(result.summary, summary, quiet, f"{result.describe()} to {output}")
