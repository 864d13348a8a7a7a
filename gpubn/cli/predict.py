"""`gpubn predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import gpubn
from gpubn.cli import shared
from gpubn.files import check_writable
from gpubn.parallel.launcher import launch


@shared.also_takes(shared.reading)
def predict(
    forest: Annotated[Path, Argument(help="The folder that `gpubn forest` wrote, or its forest.npz.")],
    data: shared.Matrix,
    output: Annotated[Path, Option("--output", "-o", help="The classes and votes: .tsv or .csv.", metavar="FILE")],
    **flags: Any,
) -> None:
    """Classify new samples with a saved forest."""
    if launch().rank:
        return
    from gpubn.results.tables import separator_of, write_table

    check_writable(output, inputs=(forest, data))
    separator_of(output)
    columns = gpubn.load_forest(forest).vote(data, **flags)
    write_table(output, columns)
    print(f"Wrote the classes of {len(columns['sample']):,} samples to {output}.", file=sys.stderr)
