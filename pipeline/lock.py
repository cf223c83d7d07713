"""One run at a time for each model. The lock of a process that dies is freed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from shelfsight.storage.locks import locked
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import ShelfsightError

_FILE = "run.lock"


@contextmanager
def run_lock(workdir: Workdir, name: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:  # `is_locked` takes it for a moment.
            stack.enter_context(locked(workdir.state_dir(name) / _FILE, patience=1))
        except TimeoutError:
            raise ShelfsightError(
                f"Another run or prune of {name} is using {workdir.root}. "
                "Try again when it has ended."
            ) from None
        yield


def is_locked(workdir: Workdir, name: str) -> bool:
    try:
        with locked(workdir.state_dir(name) / _FILE, patience=0):
            return False
    except TimeoutError:
        return True
