"""The entry point: one message, from one rank, for whatever goes wrong."""

import atexit
import contextlib
import gc
import io
import signal
import sys
import time
import warnings
from typing import Annotated

import typer

from gpubn import __version__
from gpubn.cli import compare, doctor, fit, forest, learn, modules, predict, rank_product, simulate
from gpubn.errors import GpubnWarning, describe
from gpubn.parallel import signals
from gpubn.parallel.launcher import launch

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    learn.learn,
    fit.fit,
    modules.modules,
    rank_product.rank_product,
    forest.forest,
    predict.predict,
    simulate.simulate,
    compare.compare,
    doctor.doctor,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpubn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Learn Bayesian networks from large tables, on GPUs and CPUs, with the same graph on any hardware."""


def _run() -> int:
    try:
        with signals.handling((signal.SIGTERM,), signals.stop), signals.handling(signals.SAVE, lambda _: None):
            app(prog_name="gpubn")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        print(describe(error), file=sys.stderr)
        return 1
    return 0


def main() -> None:
    warnings.simplefilter("always", GpubnWarning)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    gc.set_threshold(100_000)  # importing numba would set off many collections,
    atexit.register(gc.freeze)  # and the one at exit would walk all its objects
    if launch().rank == 0:
        sys.exit(_run())
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        status = _run()
    if status:
        time.sleep(1)  # launchers kill all ranks once one fails, and rank 0 has yet to say why
    sys.exit(status)
