"""Keeps the highest version of each model that loads, following pushes and rollbacks."""

import gc
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from grpc import StatusCode

from shelfsight.serving.memory import release_freed_memory
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.serving.server.refusal import status_code
from shelfsight.serving.turns import Turns
from shelfsight.storage.workdir import Workdir
from shelfsight.support.terminal import err, printable

POLL_SECONDS = 0.1
RETRY_SECONDS = 60  # For a version that failed and has not changed since.
LAST_ANSWER_SECONDS = 1  # About how long requests go on using a version that was replaced.

Fingerprint = frozenset[tuple[Path, int, int]]


@dataclass(frozen=True)
class VersionStatus:
    number: int
    state: Literal["LOADING", "AVAILABLE", "END"]
    model: LoadedModel | None = None
    error_code: StatusCode = StatusCode.OK
    error_message: str = ""
    files: Fingerprint = frozenset()
    since: float = field(default_factory=time.monotonic)


class Repository:
    """One thread writes, and only by replacing a whole dict, so that readers need no lock.

    A request keeps its LoadedModel alive, so a version is freed only after its last answer.
    """

    def __init__(self, workdir: Workdir, turns: Turns) -> None:
        self._workdir, self._turns = workdir, turns
        self._models: dict[str, dict[int, VersionStatus]] = {}
        self._stopping = threading.Event()
        self._free_memory_at = math.inf

    def versions(self, name: str) -> list[VersionStatus]:
        """All that were tried since the start, highest first."""
        return sorted(self._models.get(name, {}).values(), key=lambda version: -version.number)

    def served(self, name: str) -> VersionStatus | None:
        return next((version for version in self.versions(name) if version.model), None)

    def names(self) -> list[str]:
        return sorted(name for name in self._models if self.served(name))

    def watch(self, after_refresh: Callable[[], None]) -> None:
        def poll() -> None:
            while not self._stopping.wait(POLL_SECONDS):
                self.refresh()
                after_refresh()

        after_refresh()
        self._watcher = threading.Thread(target=poll, daemon=True)
        self._watcher.start()

    def stop_watching(self) -> None:
        self._stopping.set()
        self._watcher.join()

    def refresh(self) -> None:
        names = set(self._models)
        # A folder may move while it is read. The next round sees where things came to rest.
        with suppress(OSError):
            names.update(self._workdir.names())
        for name in sorted(names):
            with suppress(OSError):
                if self._refresh_model(name):
                    self._free_memory_at = time.monotonic() + LAST_ANSWER_SECONDS
        if time.monotonic() > self._free_memory_at:
            self._free_memory_at = math.inf
            gc.collect()  # A graph is full of cycles.
            release_freed_memory()

    def _refresh_model(self, name: str) -> bool:
        """Whether a loaded version was dropped or replaced."""
        numbers = self._workdir.versions(name)
        if not numbers and (served := self.served(name)):
            self._record(name, VersionStatus(served.number, "END"))
            _say(f"{name}: no version is left, so it is no longer served.")
            return True
        for number in reversed(numbers):
            folder = self._workdir.model_dir(name) / str(number)
            files = _fingerprint(folder)
            known = self._models.get(name, {}).get(number)
            if known and known.files == files:
                if known.model:
                    return False
                if known.error_message and time.monotonic() - known.since < RETRY_SECONDS:
                    continue
            if self._load(name, number, folder, files):
                return True
        return False

    def _load(self, name: str, number: int, folder: Path, files: Fingerprint) -> bool:
        served = self.served(name)
        in_use = served if served and served.number == number else None
        self._record(name, in_use or VersionStatus(number, "LOADING"))
        started = time.monotonic()
        try:
            with self._turns.narrowed():
                loaded = VersionStatus(number, "AVAILABLE", LoadedModel(folder), files=files)
        except Exception as error:  # Whatever is wrong with the files, the other versions go on.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            failed = VersionStatus(number, "END", None, status_code(error), reason, files)
            if not folder.exists():  # Withdrawn meanwhile: it may come back, and be good.
                failed = VersionStatus(number, "END")
            self._record(name, replace(in_use, files=files) if in_use else failed)
            _say(f"{name}: version {number} can't be loaded: {reason}")
            return False
        self._record(name, *([VersionStatus(served.number, "END")] if served else []), loaded)
        _say(f"{name}: serving version {number} (loaded in {time.monotonic() - started:.1f} s)")
        return True

    def _record(self, name: str, *versions: VersionStatus) -> None:
        changed = {version.number: version for version in versions}
        self._models = {**self._models, name: {**self._models.get(name, {}), **changed}}


def _fingerprint(folder: Path) -> Fingerprint:
    """Changes while a copy is under way, and not when the folder is moved away and back."""
    files = {file: file.stat() for file in folder.rglob("*") if file.is_file()}
    return frozenset((file, stat.st_size, stat.st_mtime_ns) for file, stat in files.items())


def _say(message: str) -> None:
    with suppress(OSError):  # A closed log must not stop the watcher.
        err.print(printable(message))
