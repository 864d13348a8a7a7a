"""Messages and progress on standard error: one live line on a terminal, occasional whole lines in a log."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress as Display

FIRST_REPORT_SECONDS = 1.0  # a job that ends sooner shows no progress
LOG_INTERVAL_SECONDS = 15.0


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self.context = ""  # what the activities are part of
        self._began = time.monotonic()
        self._next_line = self._began + FIRST_REPORT_SECONDS
        self._display: Display | None = None

    def say(self, message: str) -> None:
        if self._shown:
            print(message, file=sys.stderr, flush=True)

    def update(self, activity: str, fraction: float, time_left: str) -> None:
        now, activity = time.monotonic(), self.context + activity
        if not self._shown or now < self._next_line:
            return
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            display = self._display or self._start_display()
            display.update(display.task_ids[0], description=activity, completed=fraction, time_left=time_left)
        else:
            self.say(f"[{duration(now - self._began)}] {activity}, {time_left}")
            self._next_line = now + LOG_INTERVAL_SECONDS

    def _start_display(self) -> "Display":
        from rich import console, progress

        columns = progress.SpinnerColumn(), "{task.description}", progress.BarColumn(20), "{task.fields[time_left]}"
        self._display = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
        self._display.add_task("", total=1.0, time_left="")
        self._display.start()
        return self._display

    def close(self) -> None:
        if self._display:
            self._display.stop()
            self._display = None
