"""`gpubn learn`."""

import json
import sys
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

import gpubn
from gpubn import options
from gpubn.cli import shared
from gpubn.files import check_writable, write_text


def learn(
    data: Annotated[Path, Argument(help="A CSV or TSV file, plain or compressed, or a .npy file.")],
    output: Annotated[
        list[Path], Option("--output", "-o", help="The network: .tsv, .csv or .dot. Repeatable.", metavar="FILE")
    ],
    algorithm: Annotated[
        options.Algorithm, Option(help=f"One of {', '.join(get_args(options.Algorithm))}.", metavar="NAME")
    ] = "pc-stable",
    test: Annotated[options.Test, Option(help="auto is g2, but takes only a few whole numbers for levels.")] = "auto",
    alpha: Annotated[float, Option(help="A pair is dependent if p <= alpha.")] = 0.05,
    max_conditioning: Annotated[int | None, Option(help="The largest subset that a search may try.")] = None,
    discretize: Annotated[
        options.Discretization | None,
        Option(help="Cut numbers into levels, by quantile, fold-change or log-fold-change.", metavar="RULE"),
    ] = None,
    bins: Annotated[int, Option(help="The number of levels for --discretize quantile.")] = 3,
    keep_copies: Annotated[bool, Option("--keep-copies", help="Do not set copied variables aside.")] = False,
    variables: shared.Variables = None,
    header: shared.Header = None,
    missing: shared.Missing = None,
    device: shared.Device = "auto",
    threads: shared.Threads = None,
    balance: shared.Balance = "weighted",
    checkpoint: shared.Checkpoint = None,
    checkpoint_interval: shared.CheckpointInterval = 300.0,
    summary: shared.Summary = None,
    quiet: shared.Quiet = False,
) -> None:
    """Learn a Bayesian network from a table."""
    from gpubn.results.formats import writer_for

    with shared.launched_ranks() as ranks:
        if ranks.rank == 0:
            check_writable(*output, summary, inputs=(data,))
            for path in output:
                writer_for(path)
        network = gpubn.learn(
            data,
            algorithm=algorithm,
            test=test,
            alpha=alpha,
            max_conditioning=max_conditioning,
            discretize=discretize,
            bins=bins,
            keep_copies=keep_copies,
            variables=variables,
            header=header,
            missing=missing,
            device=device,
            threads=threads,
            comm=ranks,
            balance=balance,
            checkpoint=checkpoint,
            checkpoint_interval=checkpoint_interval,
            quiet=quiet,
        )
        if ranks.rank == 0:
            for path in output:
                network.save(path)
            if summary:
                write_text(summary, json.dumps(network.summary, indent=2) + "\n")
            if not quiet:
                facts = network.summary
                print(
                    f"Wrote {facts['edges']:,} edges ({facts['directed_edges']:,} directed) to "
                    f"{', '.join(map(str, output))} after {facts['tests']:,} tests in {facts['seconds']:.1f} s.",
                    file=sys.stderr,
                )
