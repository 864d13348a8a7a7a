"""`gpubn fit`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import gpubn
from gpubn import options
from gpubn.cli import shared
from gpubn.errors import InputError
from gpubn.files import check_writable
from gpubn.parallel.launcher import launch

_AS_LEARNED = "as the network was learned"


@shared.also_takes(shared.reading)
def fit(
    network: Annotated[Path, Argument(help="An edge list, a .json network or model, or a BIF file.")],
    data: Annotated[Path, Argument(help="The training data, in any format that learn reads.")],
    output: Annotated[
        list[Path] | None, Option("--output", "-o", help="The model: .json or .bif. Repeatable.", metavar="FILE")
    ] = None,
    held_out: Annotated[Path | None, Option(help="Print the log-likelihood of this data.", metavar="FILE")] = None,
    distribution: Annotated[
        options.Distribution, Option(help="Tables or linear Gaussians. auto follows the network or data.")
    ] = "auto",
    prior_weight: Annotated[
        float, Option(help="The observations that a uniform Dirichlet prior is worth. 0 is maximum likelihood.")
    ] = 0.0,
    discretize: Annotated[
        options.Discretization | None,
        Option(
            help="Cut numbers by quantile, fold-change or log-fold-change.", metavar="RULE", show_default=_AS_LEARNED
        ),
    ] = None,
    bins: Annotated[int | None, Option(help="The levels for quantile.", show_default=f"{_AS_LEARNED}, or 3")] = None,
    quiet: shared.Quiet = False,
    **flags: Any,
) -> None:
    """Fit a network's conditional tables or linear Gaussians to data."""
    flags, output = flags | locals(), output or []
    if launch().rank:
        return
    from gpubn.results.formats import writer_for

    if not output and not held_out:
        raise InputError("There is nothing to do. Add -o model.json, or --held-out FILE.")
    check_writable(*output, inputs=(network, data, held_out))
    for path in output:
        writer_for(path)
    model = gpubn.fit(**shared.keywords(gpubn.fit, flags))
    for path in sorted(output, key=shared.is_bif):  # which may be refused
        model.save(path)
    if output and not quiet:
        print(f"Wrote {model} to {', '.join(map(str, output))}.", file=sys.stderr)
    if held_out:
        reading = shared.keywords(model.log_likelihood, flags | {"data": held_out})
        print(f"held-out log-likelihood\t{model.log_likelihood(**reading):.4f}")
