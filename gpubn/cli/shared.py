"""Options that every computing command takes, and the ranks that it runs on."""

import contextlib
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from gpubn import options
from gpubn.files import write_text

if TYPE_CHECKING:
    from gpubn.parallel.ranks import Ranks


Command = TypeVar("Command", bound=Callable[..., None])


def panel(title: str) -> Callable[..., Any]:
    """Makes options that --help lists under this title."""
    return lambda help_, *flags, **settings: Option(*flags, help=help_, rich_help_panel=title, **settings)


_input, _running = panel("Input"), panel("Running")

Matrix = Annotated[Path, Argument(help="An expression matrix with a gene in each row, in any format that learn reads.")]
Folder = Annotated[Path, Option("--output", "-o", help="The folder to write to.", metavar="DIR")]
Quiet = Annotated[bool, _running("Print only warnings and errors.", "--quiet")]
Seed = Annotated[int, Option(help="The same seed gives the same files.")]


# Each of these lists options that `also_takes` adds to a command.
def reading(
    variables: Annotated[
        options.Variables | None, _input("Where the variables lie. Needed for .npy and for labelled rows.")
    ] = None,
    header: Annotated[
        options.Header | None, _input("Whether the first row holds names. Needed if it looks like values.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        _input(
            "A cell that marks a missing value, in place of NA, NaN, N/A, #N/A, ?, . and empty. Repeatable.",
            metavar="TEXT",
        ),
    ] = None,
    layer: Annotated[str | None, _input("The matrix of an .h5ad file to use in place of X: a layer, or raw.")] = None,
) -> None: ...


def selecting(
    select: Annotated[
        Path | None, _input("Keep only these genes: a list, or what rank-product or forest wrote.")
    ] = None,
    top: Annotated[int | None, _input("With --select, keep this many: the first or the best.")] = None,
    top_variable: Annotated[int | None, _input("Keep only this many variables, those with the most variance.")] = None,
) -> None: ...


def running(
    device: Annotated[options.Device, _running("auto takes a GPU if there is one; cuda never falls back.")] = "auto",
    threads: Annotated[int | None, _running("CPU threads per rank; by default, its share of the cores.")] = None,
    balance: Annotated[
        options.Balance, _running("How ranks share the work. block and none exist for comparison.")
    ] = "weighted",
    checkpoint: Annotated[
        Path | None, _running("Save progress here; the same command resumes from it.", metavar="DIR")
    ] = None,
    checkpoint_interval: Annotated[float, _running("Seconds between saves.")] = 300.0,
    summary: Annotated[
        Path | None, _running("Write versions, settings, devices and timings as JSON.", metavar="FILE")
    ] = None,
    quiet: Quiet = False,
) -> None: ...


def also_takes(*groups: Callable[..., None]) -> Callable[[Command], Command]:
    """Give a command the options of these groups. They arrive in its last parameter, `**flags`."""

    def extend(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        added = [parameter for group in groups for parameter in inspect.signature(group).parameters.values()]
        command.__signature__ = inspect.Signature([*own, *added])
        return command

    return extend


@contextlib.contextmanager
def launched_ranks() -> Iterator["Ranks"]:
    from gpubn.parallel.ranks import connect, launched_communicator

    with connect(launched_communicator()) as ranks, ranks.together():
        yield ranks


def is_bif(path: Path) -> bool:
    return path.suffix.lower() == ".bif"


def keywords(function: Callable[..., Any], flags: dict[str, Any]) -> dict[str, Any]:
    """A command's flags have the names of its function's keywords."""
    return {name: flags[name] for name in inspect.signature(function).parameters if name in flags}


def run(
    job: Callable[..., Any], flags: dict[str, Any], check: Callable[[], object], write: Callable[[Any], str]
) -> None:
    """Run a job on all ranks. Only the first checks the outputs beforehand, and writes them, saying what they are."""
    with launched_ranks() as ranks:
        if ranks.rank == 0:
            check()
        result = job(**keywords(job, flags), comm=ranks)
        if ranks.rank == 0:
            written = write(result)
            if flags["summary"]:
                write_text(flags["summary"], json.dumps(result.summary, indent=2) + "\n")
            if not flags["quiet"]:
                print(f"Wrote {written}, learned in {result.summary['seconds']:.1f} s.", file=sys.stderr)
