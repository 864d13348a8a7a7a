"""Options that every computing command takes, and the ranks that it runs on."""

import contextlib
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gpubn import options
from gpubn.files import write_text

if TYPE_CHECKING:
    from gpubn.parallel.ranks import Ranks


def panel(title: str) -> Callable[..., Any]:
    """Makes options that --help lists under this title."""
    return lambda help_, *flags, **settings: Option(*flags, help=help_, rich_help_panel=title, **settings)


_input, _running = panel("Input"), panel("Running")

Matrix = Annotated[Path, Argument(help="An expression matrix with a gene in each row, in any format that learn reads.")]
Folder = Annotated[Path, Option("--output", "-o", help="The folder to write to.", metavar="DIR")]
Seed = Annotated[int, Option(help="The same seed gives the same files.")]

Variables = Annotated[
    options.Variables | None, _input("Where the variables lie. Needed for .npy and for labelled rows.")
]
Header = Annotated[options.Header | None, _input("Whether the first row holds names. Needed if it looks like values.")]
Missing = Annotated[
    list[str] | None,
    _input(
        "A cell that marks a missing value, in place of NA, NaN, N/A, #N/A, ?, . and empty. Repeatable.", metavar="TEXT"
    ),
]
Layer = Annotated[str | None, _input("The matrix of an .h5ad file to use in place of X: a layer, or raw.")]
Select = Annotated[Path | None, _input("Keep only these genes: a list, or what rank-product or forest wrote.")]
Top = Annotated[int | None, _input("With --select, keep this many: the first or the best.")]
TopVariable = Annotated[int | None, _input("Keep only this many variables, those with the most variance.")]

Device = Annotated[options.Device, _running("auto takes a GPU if there is one; cuda never falls back.")]
Threads = Annotated[int | None, _running("CPU threads per rank; by default, its share of the cores.")]
Balance = Annotated[options.Balance, _running("How ranks share the work. block and none exist for comparison.")]
Checkpoint = Annotated[Path | None, _running("Save progress here; the same command resumes from it.", metavar="DIR")]
CheckpointInterval = Annotated[float, _running("Seconds between saves.")]
Summary = Annotated[Path | None, _running("Write versions, settings, devices and timings as JSON.", metavar="FILE")]
Quiet = Annotated[bool, _running("Print only warnings and errors.", "--quiet")]


@contextlib.contextmanager
def launched_ranks() -> Iterator["Ranks"]:
    from gpubn.parallel.ranks import connect, launched_communicator

    with connect(launched_communicator()) as ranks, ranks.together():
        yield ranks


def keywords(function: Callable[..., Any], flags: dict[str, Any]) -> dict[str, Any]:
    """A command's flags have the names of its function's keywords."""
    return {name: flags[name] for name in inspect.signature(function).parameters if name in flags}


def finish(summary: dict[str, Any], path: Path | None, quiet: bool, written: str) -> None:
    if path:
        write_text(path, json.dumps(summary, indent=2) + "\n")
    if not quiet:
        print(f"Wrote {written}, learned in {summary['seconds']:.1f} s.", file=sys.stderr)
