"""`gpubn compare`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import gpubn


def compare(
    learned: Annotated[Path, Argument(help="An edge list, a .json network or model, or a BIF file.")],
    truth: Annotated[Path, Argument(help="The graph to judge it by, in the same forms.")],
    as_given: Annotated[bool, Option("--as-given", help="Do not reduce a DAG to its equivalence class.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Print the precision, recall and structural Hamming distance of one graph against another."""
    comparison = gpubn.compare(learned, truth, as_given=as_given)
    print(json.dumps(dataclasses.asdict(comparison), indent=2) if as_json else comparison)
