"""`gpubn simulate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import gpubn
from gpubn.files import check_writable
from gpubn.parallel.launcher import launch

RANDOM = "A random network"


def simulate(
    output: Annotated[Path, Option("--output", "-o", help="The data: .csv or .tsv, optionally with .gz.")],
    truth: Annotated[Path | None, Option(help="The true graph.", show_default="OUTPUT's name with .truth.tsv")] = None,
    network: Annotated[Path | None, Option(help="A model to sample (.json or BIF), in place of a random one.")] = None,
    observations: Annotated[int, Option(help="The number of rows.")] = 5000,
    seed: Annotated[int, Option(help="The same seed gives the same files.")] = 0,
    nodes: Annotated[int, Option(help="The number of variables.", rich_help_panel=RANDOM)] = 50,
    mean_parents: Annotated[float, Option(help="Arcs per variable.", rich_help_panel=RANDOM)] = 1.2,
    max_parents: Annotated[int, Option(help="The most parents of a variable.", rich_help_panel=RANDOM)] = 3,
    levels: Annotated[int, Option(help="The levels of every variable.", rich_help_panel=RANDOM)] = 3,
) -> None:
    """Sample data from a known network, and write its true graph."""
    if launch().rank:
        return
    from gpubn.results.formats import writer_for
    from gpubn.simulation.simulate import separator_for

    separator_for(output)
    truth = truth or output.with_name(Path(output.name.removesuffix(".gz")).stem + ".truth.tsv")
    writer_for(truth)
    check_writable(output, truth, inputs=(network,))
    simulation = gpubn.simulate(
        network,
        observations=observations,
        seed=seed,
        nodes=nodes,
        mean_parents=mean_parents,
        max_parents=max_parents,
        levels=levels,
    )
    simulation.save(output)
    simulation.model.save(truth)
    print(
        f"Wrote {observations:,} observations of {len(simulation.truth.nodes):,} variables to {output}, "
        f"and the {len(simulation.truth.edge_list):,} true arcs to {truth}.",
        file=sys.stderr,
    )
