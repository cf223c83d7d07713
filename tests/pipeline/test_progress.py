import io
import logging
import re

import pytest
from rich.console import Console

from shelfsight.pipeline.history.records import Step
from shelfsight.pipeline.local import progress


def train(monkeypatch, terminal):
    console = Console(file=io.StringIO(), force_terminal=terminal, force_interactive=terminal)
    monkeypatch.setattr(progress, "err", console)
    monkeypatch.setattr(progress, "PLAIN_LINE_SECONDS", 10_000)
    log = logging.getLogger("shelfsight.progress")
    with progress.Display().showing() as display:
        display.start("Trainer")
        log.info("A note on \x1b[2Jclass names.")
        for step in range(1, 501):
            facts = {"step": step, "steps": 500, "loss": 1.25, "seconds_left": 500 - step}
            log.info("", extra={"progress": facts})
        display._live.refresh()
        display.finish(Step(cached=False, seconds=3725))
    return console.file.getvalue()


def test_a_log_file_gets_a_few_plain_lines(monkeypatch):
    lines = train(monkeypatch, terminal=False).splitlines()
    assert lines[0] == r"  A note on \x1b[2Jclass names."
    assert lines[2] == "  step 50/500, loss 1.250, 7 min 30 s left"
    assert lines[12:] == ["Trainer           1 h 2 min"]


def test_a_terminal_gets_one_bar_and_its_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    shown = train(monkeypatch, terminal=True)
    assert re.search("Trainer .*━.* step 500/500, loss 1.250", shown)
    assert shown.count("\n") < 5
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


@pytest.mark.parametrize(("seconds", "text"), [(0.04, "0.0 s"), (59.7, "1 min 0 s")])
def test_durations(seconds, text):
    assert progress.duration(seconds) == text
