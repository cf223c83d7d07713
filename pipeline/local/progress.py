"""What the user sees during a run: a line for each component, and how training goes."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from shelfsight.pipeline.history.records import Step
from shelfsight.support.phrases import duration
from shelfsight.support.terminal import err, printable, printable_lines

NAME_WIDTH = 18
PLAIN_LINE_SECONDS = 30


class Display(logging.Handler):
    """A terminal gets a live bar. A file or a pipe gets a line every tenth or half minute."""

    def __init__(self) -> None:
        super().__init__()
        self.step = "The run"
        self._live = Live(console=err, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._last_tenth, self._last_time = -1, 0.0

    @contextmanager
    def showing(self) -> Iterator["Display"]:
        logger = logging.getLogger("shelfsight.progress")
        logger.setLevel(logging.INFO)
        logger.addHandler(self)
        if err.is_interactive:
            self._live.update(Spinner("line", Text("Loading TFX")))
            self._live.start()
        try:
            yield self
        finally:
            self._live.stop()
            logger.removeHandler(self)

    def start(self, step: str) -> None:
        self.step = step
        self._live.update(Spinner("line", Text(step)))

    def finish(self, step: Step) -> None:
        self._live.update("")
        outcome = "cached" if step.cached else duration(step.seconds)
        err.print(f"{printable(self.step):<{NAME_WIDTH - 1}} {outcome}")

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            self._show_training(progress)
        else:
            err.print(f"  {printable_lines(record.getMessage())}")

    def _show_training(self, progress: dict[str, Any]) -> None:
        step, steps, left = progress["step"], progress["steps"], progress["seconds_left"]
        text = f"step {step}/{steps}, loss {progress['loss']:.3f}"
        if left and step < steps:
            text += f", {duration(left)} left"
        if err.is_interactive:
            row = Table.grid(padding=(0, 1))
            bar = ProgressBar(steps, step, width=20)
            row.add_row(Text(self.step.ljust(NAME_WIDTH - 1)), bar, Text(text))
            self._live.update(row)
            return
        tenth, now = 10 * step // steps, time.monotonic()
        if tenth > self._last_tenth or now - self._last_time > PLAIN_LINE_SECONDS:
            self._last_tenth, self._last_time = tenth, now
            err.print(f"  {text}")
