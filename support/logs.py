"""Keeps the noise of TensorFlow, Beam and absl off the terminal. Imports none of them."""

import atexit
import faulthandler
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from shelfsight.support.environment import cache_folder
from shelfsight.support.terminal import err

STDOUT, STDERR = 1, 2
_MAX_COMMAND_LOG_BYTES = 1_000_000


@contextmanager
def log_to(path: Path) -> Iterator[None]:
    """Appends all output but `err`'s to a file, that of C++ and child processes too.

    A crash leaves its message and Python's stacks there, also while the interpreter shuts down.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as log, ExitStack() as stack:
        stack.callback(_log_teardown_to, path.absolute())
        stack.enter_context(_output_to(log.fileno()))
        yield


@contextmanager
def command_log(command: str) -> Iterator[None]:
    """`log_to` ~/.cache/shelfsight/logs/COMMAND.log, for a command that has no run folder."""
    with ExitStack() as stack:
        try:
            stack.enter_context(log_to(_begin_command_log(command)))
        except OSError:  # As in a read-only container, whose log is standard error.
            stack.enter_context(_output_to(STDERR))
        yield


def _begin_command_log(command: str) -> Path:
    path = cache_folder() / "logs" / f"{command}.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size > _MAX_COMMAND_LOG_BYTES:
        path.replace(path.with_suffix(".old.log"))
    with path.open("a") as log:
        print(f"--- {datetime.now():%Y-%m-%d %H:%M:%S}, process {os.getpid()}", file=log)
    return path


@contextmanager
def _output_to(log: int) -> Iterator[None]:
    with ExitStack() as stack:
        terminal = os.fdopen(os.dup(STDERR), "w", encoding=err.encoding, errors="backslashreplace")
        err.file = stack.enter_context(terminal)
        stack.callback(setattr, err, "file", None)
        for descriptor in (STDOUT, STDERR):
            stack.enter_context(_redirect(descriptor, log))
        stack.enter_context(_log_warnings(log))
        faulthandler.enable(STDERR)  # A segfault says nothing by itself.
        yield


def _log_teardown_to(path: Path) -> None:
    """TensorFlow's destructors print tracebacks while the interpreter shuts down."""
    atexit.unregister(_append_errors_to)  # Only the last log gets them.
    atexit.register(_append_errors_to, path)


def _append_errors_to(path: Path) -> None:
    _flush()
    with suppress(OSError):  # If the log is gone, they stay on standard error.
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), STDERR)


@contextmanager
def _redirect(descriptor: int, target: int) -> Iterator[None]:
    _flush()
    original = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        _flush()
        os.dup2(original, descriptor)
        os.close(original)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # The log's disk may be full.
            stream.flush()


@contextmanager
def _log_warnings(log: int) -> Iterator[None]:
    stream = os.fdopen(log, "w", encoding="utf-8", errors="backslashreplace", closefd=False)
    handler = logging.StreamHandler(stream)
    # No less than warnings: at INFO, TFX logs its connection to ML Metadata, with the password.
    handler.setLevel(logging.WARNING)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        with suppress(OSError):
            stream.close()
