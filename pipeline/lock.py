"""One run at a time for each model. The system frees the lock of a process that dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from shelfsight.data.errors import ShelfsightError
from shelfsight.data.workdir import Workdir


def _lock(workdir: Workdir, name: str) -> FileLock:
    return FileLock(workdir.state_dir(name) / "run.lock")


@contextmanager
def run_lock(workdir: Workdir, name: str) -> Iterator[None]:
    try:
        held = _lock(workdir, name).acquire(timeout=1)  # `is_locked` takes it for a moment.
    except Timeout:
        raise ShelfsightError(
            f"Another run or prune of {name} is using {workdir.root}. Try again when it has ended."
        ) from None
    with held:
        yield


def is_locked(workdir: Workdir, name: str) -> bool:
    try:
        with _lock(workdir, name).acquire(blocking=False):
            return False
    except Timeout:
        return True
