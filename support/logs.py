"""Keeps the noise of TensorFlow, Beam and absl off the terminal. Imports none of them."""

import atexit
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shelfsight.support.terminal import err

STDOUT, STDERR = 1, 2


@contextmanager
def log_to(path: Path) -> Iterator[None]:
    """Appends all output to a file, that of C++ and child processes too, but for `err`'s."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        log = stack.enter_context(path.open("ab"))
        terminal = os.fdopen(os.dup(STDERR), "w", encoding=err.encoding, errors="backslashreplace")
        err.file = stack.enter_context(terminal)
        stack.callback(setattr, err, "file", None)
        for descriptor in (STDOUT, STDERR):
            stack.enter_context(_redirect(descriptor, log.fileno()))
        stack.enter_context(_log_warnings(path))
        stack.callback(atexit.register, _silence_teardown)
        yield


def _silence_teardown() -> None:
    """TensorFlow's destructors print tracebacks while the interpreter shuts down."""
    _flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), STDERR)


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
def _log_warnings(path: Path) -> Iterator[None]:
    # No less than warnings: at INFO, TFX logs its connection to ML Metadata, with the password.
    handler = logging.FileHandler(path.absolute(), encoding="utf-8", errors="backslashreplace")
    handler.setLevel(logging.WARNING)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        with suppress(OSError):
            handler.close()
