"""Ending or saving a job on request."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

STOP = (signal.SIGINT, signal.SIGTERM)
SAVE = (signal.SIGUSR1,) if hasattr(signal, "SIGUSR1") else ()


class Terminated(SystemExit):
    """SIGTERM, as an exception, so that the checkpoint is saved and partial files are removed on the way out."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


def stop(number: int) -> None:
    raise KeyboardInterrupt if number == signal.SIGINT else Terminated


@contextlib.contextmanager
def handling(numbers: tuple[signal.Signals, ...], handler: Callable[[int], object]) -> Iterator[None]:
    """Python lets only its main thread handle signals; elsewhere this does nothing."""

    def handle(number: int, _: FrameType | None) -> None:
        handler(number)

    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in numbers if in_main}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, signal.SIG_DFL if previous is None else previous)
