"""Helper processes that do not outlive their parent."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_PARENT_PIPE = "SHELFSIGHT_PARENT_PIPE"  # Says that stdin is one, and not a user's terminal.


@contextmanager
def helper(
    module: str, *arguments: str, env: dict[str, str] | None = None, **options: Any
) -> Iterator[subprocess.Popen]:
    """`python -m module` with a pipe for its stdin. It is ended on leaving."""
    with subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.PIPE,
        bufsize=0,
        env=(env or dict(os.environ)) | {_PARENT_PIPE: "1"},
        start_new_session=True,  # Ctrl-C is the parent's to handle.
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def end_with_parent() -> None:
    """Ends a `helper` when its stdin closes, as it does however the parent ends."""

    def listen() -> None:
        os.read(0, 1)
        os._exit(1)

    if os.environ.pop(_PARENT_PIPE, None):
        threading.Thread(target=listen, daemon=True).start()
