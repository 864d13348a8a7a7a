"""`gpubn learn`."""

from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

import gpubn
from gpubn import options
from gpubn.cli import shared
from gpubn.files import check_writable

_known = shared.panel("Prior knowledge")


def learn(
    data: Annotated[Path, Argument(help="CSV or TSV (plain or compressed), xlsx, GCT, Parquet, .h5ad, .npy or .npz.")],
    output: Annotated[
        list[Path], Option("--output", "-o", help="The network: .tsv, .csv or .dot. Repeatable.", metavar="FILE")
    ],
    algorithm: Annotated[
        options.Algorithm, Option(help=f"One of {', '.join(get_args(options.Algorithm))}.", metavar="NAME")
    ] = "pc-stable",
    test: Annotated[
        options.Test,
        Option(help=f"One of {', '.join(get_args(options.Test))}. auto is g2 or cor, as the data are.", metavar="NAME"),
    ] = "auto",
    alpha: Annotated[float, Option(help="A pair is dependent if p <= alpha.")] = 0.05,
    max_conditioning: Annotated[int | None, Option(help="The largest subset that a search may try.")] = None,
    discretize: Annotated[
        options.Discretization | None,
        Option(help="Cut numbers into levels, by quantile, fold-change or log-fold-change.", metavar="RULE"),
    ] = None,
    bins: Annotated[int, Option(help="The number of levels for --discretize quantile.")] = 3,
    keep_copies: Annotated[bool, Option("--keep-copies", help="Do not set copied variables aside.")] = False,
    require: Annotated[Path | None, _known("Arcs that must be there: lines of source and target.")] = None,
    forbid: Annotated[Path | None, _known("Arcs that must not.")] = None,
    tiers: Annotated[Path | None, _known("Lines of variable and number. No arc leads to a lower number.")] = None,
    regulators: Annotated[Path | None, _known("The only variables that may be parents, one per line.")] = None,
    target: Annotated[
        list[str] | None, Option(help="Learn only this variable's neighbours or blanket. Repeatable.", metavar="NAME")
    ] = None,
    variables: shared.Variables = None,
    header: shared.Header = None,
    missing: shared.Missing = None,
    layer: shared.Layer = None,
    select: shared.Select = None,
    top: shared.Top = None,
    top_variable: shared.TopVariable = None,
    device: shared.Device = "auto",
    threads: shared.Threads = None,
    balance: shared.Balance = "weighted",
    checkpoint: shared.Checkpoint = None,
    checkpoint_interval: shared.CheckpointInterval = 300.0,
    summary: shared.Summary = None,
    quiet: shared.Quiet = False,
) -> None:
    """Learn a Bayesian network from a table."""
    flags = dict(locals())
    from gpubn.results.formats import writer_for

    with shared.launched_ranks() as ranks:
        if ranks.rank == 0:
            check_writable(*output, summary, inputs=(data, require, forbid, tiers, regulators, select))
            for path in output:
                writer_for(path)
        network = gpubn.learn(**shared.keywords(gpubn.learn, flags), comm=ranks)
        if ranks.rank == 0:
            for path in output:
                network.save(path)
            edges = f"{network.summary['edges']:,} edges ({network.summary['directed_edges']:,} directed)"
            shared.finish(network.summary, summary, quiet, f"{edges} to {', '.join(map(str, output))}")
