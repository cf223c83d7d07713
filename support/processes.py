"""Helper processes. One may start ahead of its work, and import TensorFlow on an idle core."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast

_standing_by: dict[str, subprocess.Popen] = {}


@contextmanager
def helper(module: str, **options: Any) -> Iterator[subprocess.Popen]:
    """`python -m module`, which takes its orders on stdin and is ended on leaving."""
    process = _standing_by.pop(module, None) or subprocess.Popen(
        [sys.executable, "-m", module],
        stdin=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,  # Ctrl-C is the parent's to handle.
        **options,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def standing_by(started: AbstractContextManager[subprocess.Popen]) -> Iterator[subprocess.Popen]:
    """Starts a `helper` now. Inside this block, the next one of its module is that process."""
    with started as process:
        module = cast(list[str], process.args)[-1]
        _standing_by[module] = process
        try:
            yield process
        finally:
            _standing_by.pop(module, None)
