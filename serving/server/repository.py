"""Keeps the highest version of each model that loads, and the one before it.

It follows pushes and rollbacks.
"""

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
    """A writer replaces a whole dict, so that readers need no lock.

    A request keeps its LoadedModel alive, so a version is freed only after its last answer.
    """

    def __init__(self, workdir: Workdir, turns: Turns) -> None:
        self._workdir, self._turns = workdir, turns
        self._models: dict[str, dict[int, VersionStatus]] = {}
        self._stopping, self._writing = threading.Event(), threading.Lock()
        self._free_memory_at = math.inf

    def versions(self, name: str) -> list[VersionStatus]:
        """All that were tried since the start, highest first."""
        return sorted(self._models.get(name, {}).values(), key=lambda version: -version.number)

    def served(self, name: str) -> VersionStatus | None:
        return next((version for version in self.versions(name) if version.model), None)

    def on_offer(self, name: str) -> list[int]:
        """The served version, and the one below it in the model's folder."""
        if not (served := self.served(name)):
            return []
        lower = [number for number in self._workdir.versions(name) if number < served.number]
        return [served.number, *lower[-1:]]

    def previous(self, name: str, number: int) -> LoadedModel | None:
        """It stays loaded after a push. After a start, the first request for it loads it."""
        known = self._models[name].get(number)
        if not (known and known.model) and number in self.on_offer(name):
            with self._writing, suppress(OSError):
                self._try(name, number)
            known = self._models[name].get(number)
        return known.model if known else None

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
            with self._writing, suppress(OSError):
                self._refresh_model(name)
        if time.monotonic() > self._free_memory_at:
            self._free_memory_at = math.inf
            gc.collect()  # A graph is full of cycles.
            release_freed_memory()

    def _refresh_model(self, name: str) -> None:
        before, numbers = self.served(name), self._workdir.versions(name)
        top = next((number for number in reversed(numbers) if self._try(name, number)), None)
        if top is None and numbers:
            return  # None of them loads, so what is in memory goes on.
        kept = [number for number in numbers if top is not None and number <= top][-2:]
        for version in self.versions(name):
            if version.model and version.number not in kept:
                self._record(name, VersionStatus(version.number, "END"))
        if before and top is None:
            _say(f"{name}: no version is left, so it is no longer served.")
        elif (now := self.served(name)) and now.model is not (before and before.model):
            _say(f"{name}: serving version {top}")

    def _try(self, name: str, number: int) -> bool:
        """Whether the version is loaded now. It is tried again only if something has changed."""
        folder = self._workdir.model_dir(name) / str(number)
        files, known = _fingerprint(folder), self._models.get(name, {}).get(number)
        if known and known.files == files:
            if known.model:
                return True
            if known.error_message and time.monotonic() - known.since < RETRY_SECONDS:
                return False
        in_use = known if known and known.model else None
        self._record(name, in_use or VersionStatus(number, "LOADING"))
        try:
            with self._turns.narrowed():
                status = VersionStatus(number, "AVAILABLE", LoadedModel(folder), files=files)
        except Exception as error:  # Whatever is wrong with the files, the other versions go on.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            status = VersionStatus(number, "END", None, status_code(error), reason, files)
            if not folder.exists():  # Withdrawn meanwhile: it may come back, and be good.
                status = VersionStatus(number, "END")
            status = replace(in_use, files=files) if in_use else status
            _say(f"{name}: version {number} can't be loaded: {reason}")
        self._record(name, status)
        return bool(status.model)

    def _record(self, name: str, version: VersionStatus) -> None:
        known = self._models.get(name, {})
        if version.number in known and known[version.number].model not in (None, version.model):
            self._free_memory_at = time.monotonic() + LAST_ANSWER_SECONDS
        self._models = {**self._models, name: {**known, version.number: version}}


def _fingerprint(folder: Path) -> Fingerprint:
    """Changes while a copy is under way, and not when the folder is moved away and back."""
    files = {file: file.stat() for file in folder.rglob("*") if file.is_file()}
    return frozenset((file, stat.st_size, stat.st_mtime_ns) for file, stat in files.items())


def _say(message: str) -> None:
    with suppress(OSError):  # A closed log must not stop the watcher.
        err.print(printable(message))
