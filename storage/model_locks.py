"""Who may change a model. Where several locks are needed, they are taken in this order."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from shelfsight.storage.locks import locked
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import ShelfsightError

_RUN_LOCK = "run.lock"


@contextmanager
def run_lock(workdir: Workdir, name: str) -> Iterator[None]:
    """One run or prune at a time. The lock of a process that dies is freed."""
    with ExitStack() as stack:
        try:  # `is_running` takes it for a moment.
            stack.enter_context(locked(workdir.state_dir(name) / _RUN_LOCK, patience=1))
        except TimeoutError:
            raise ShelfsightError(
                f"Another run or prune of {name} is using {workdir.root}. "
                "Try again when it has ended."
            ) from None
        yield


def is_running(workdir: Workdir, name: str) -> bool:
    try:
        with locked(workdir.state_dir(name) / _RUN_LOCK, patience=0):
            return False
    except TimeoutError:
        return True


def staging_lock(workdir: Workdir, name: str) -> AbstractContextManager[None]:
    """Held while a version is put together and checked, which takes seconds."""
    return locked(workdir.state_dir(name) / "staging.lock")


def versions_lock(workdir: Workdir, name: str) -> AbstractContextManager[None]:
    """Held while versions are moved, or read by someone whom a move would fail."""
    return locked(workdir.state_dir(name) / "serving.lock")
