"""`gpubn rank-product`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import gpubn
from gpubn import options
from gpubn.cli import shared
from gpubn.files import check_writable


@shared.also_takes(shared.reading, shared.running)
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
    **flags: Any,
) -> None:
    """Find the genes that are up or down between two classes, or in one class of ratios."""
    flags |= locals()
    from gpubn.results.tables import separator_of

    def check() -> None:
        check_writable(output, flags["summary"], inputs=(data, classes, origins))
        separator_of(output)

    def write(result: "gpubn.RankProduct") -> str:
        result.save(output)
        return f"{result.describe()} to {output}"

    shared.run(gpubn.rank_product, flags, check, write)
