"""`gpubn learn`."""

from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

import gpubn
from gpubn import options
from gpubn.cli import shared
from gpubn.errors import GpubnError, InputError
from gpubn.files import check_writable

_known, _scored, _resampled = map(shared.panel, ("Prior knowledge", "hc, tabu and mmhc", "Confidence"))
_FORMATS = ".tsv, .csv, .xlsx, .json, .graphml, .dot, .adjacency.tsv, .mtx, .bif, .png, .svg or .html"


@shared.also_takes(shared.reading, shared.selecting, shared.running)
def learn(
    data: Annotated[Path, Argument(help="CSV or TSV (plain or compressed), xlsx, GCT, Parquet, .h5ad, .npy or .npz.")],
    output: Annotated[
        list[Path], Option("--output", "-o", help=f"The network: {_FORMATS}. Repeatable.", metavar="FILE")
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
    score: Annotated[options.Score, _scored("What the search maximises. bdeu needs discrete data.")] = "bic",
    prior_weight: Annotated[float, _scored("BDeu's equivalent sample size.")] = 1.0,
    max_parents: Annotated[int | None, _scored("By default no limit, except 5 on wide Gaussian tables.")] = None,
    tabu_steps: Annotated[int, _scored("Tabu search ends after this many moves without a better graph.")] = 100,
    resamples: Annotated[int | None, _resampled("Learn this many replicates, and write their consensus.")] = None,
    seed: Annotated[int, _resampled("The same seed gives the same files.")] = 0,
    sample_fraction: Annotated[
        float | None, _resampled("The share of the rows in a replicate.", show_default="0.8, or 1 with replacement")
    ] = None,
    with_replacement: Annotated[
        bool, _resampled("The classic bootstrap, which inflates the tests.", "--with-replacement")
    ] = False,
    threshold: Annotated[float | None, _resampled("The least strength of an edge.", show_default="estimated")] = None,
    strengths: Annotated[
        Path | None, _resampled("Also write every pair that a replicate joined.", metavar="FILE")
    ] = None,
    require: Annotated[Path | None, _known("Arcs that must be there: lines of source and target.")] = None,
    forbid: Annotated[Path | None, _known("Arcs that must not.")] = None,
    tiers: Annotated[Path | None, _known("Lines of variable and number. No arc leads to a lower number.")] = None,
    regulators: Annotated[Path | None, _known("The only variables that may be parents, one per line.")] = None,
    target: Annotated[
        list[str] | None, Option(help="Learn only this variable's neighbours or blanket. Repeatable.", metavar="NAME")
    ] = None,
    **flags: Any,
) -> None:
    """Learn a Bayesian network from a table."""
    flags |= locals()
    from gpubn.results.formats import writer_for
    from gpubn.results.tables import separator_of

    def check() -> None:
        inputs = data, require, forbid, tiers, regulators, flags["select"]
        check_writable(*output, strengths, flags["summary"], inputs=inputs)
        for path in output:
            writer_for(path)
        if strengths and separator_of(strengths) and not resamples:
            raise InputError("--strengths needs replicates. Add --resamples 100.")

    def write(network: "gpubn.Network") -> str:
        if strengths:
            network.save_strengths(strengths)
        save_learned(network, output, flags)
        facts = network.summary
        edges = f"{facts['edges']:,} edges ({facts['directed_edges']:,} directed)"
        edges += f" of strength {facts['threshold']:.3g} or more" if resamples else ""
        return f"{edges} to {', '.join(map(str, output))}"

    shared.run(gpubn.learn, flags, check, write)


def save_learned(network: "gpubn.Network", outputs: list[Path], flags: dict[str, Any]) -> None:
    """The `flags` name the data that a BIF file's tables are fitted to."""
    graphs, models = [path for path in outputs if not shared.is_bif(path)], [*filter(shared.is_bif, outputs)]
    for path in graphs:
        network.save(path)
    if not models:
        return
    try:
        model = network.fit(**{name: flags[name] for name in ("data", "variables", "header", "missing", "layer")})
        for path in models:
            model.save(path)
    except GpubnError as error:
        if not graphs and not (spare := Path(f"{models[0]}.json")).exists():  # the learning may have taken days
            network.save(spare)
            graphs = [spare]
        if graphs:
            error.add_note(f"The learned network is in {graphs[0]}.")
        raise
