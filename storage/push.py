"""Puts a version into the watched folder, whole or not at all."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from shelfsight.storage.atomic import write_whole
from shelfsight.storage.catalog import Catalog
from shelfsight.storage.files import copy, flush, remove_folder
from shelfsight.storage.model_locks import staging_lock, versions_lock
from shelfsight.storage.moving import move_version
from shelfsight.storage.version import ModelVersion, Origin
from shelfsight.storage.workdir import Workdir
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import ShelfsightError


class Verdict(str, Enum):
    PUSHED = "pushed"
    HELD = "held"  # It passed the gate in a run with --no-push.
    REFUSED = "refused"
    ALREADY_SERVED = "already served"
    WITHDRAWN = "withdrawn"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Candidate:
    export: ModelVersion
    origin: Origin
    threshold: float
    evaluation: bytes
    report: Callable[[int], str]  # The page, given the version's number.


def choose_baseline(workdir: Workdir, name: str, recipe: str) -> int | None:
    """The served version, unless that is the very model which this recipe makes.

    Then it is the version that the model had to match when it was pushed, so that a repeated
    run is the same comparison, which is cached, and no model is scored against itself.
    """
    served = workdir.served(name)
    if not served or (origin := served.origin()).recipe != recipe:
        return workdir.served_version(name)
    return origin.baseline if origin.baseline in workdir.versions(name) else None


def known_as(candidate: Candidate, workdir: Workdir, name: str) -> tuple[Verdict, int] | None:
    """Whether the model is the served version or a withdrawn one, and which."""
    recipe = candidate.origin.recipe
    with versions_lock(workdir, name):
        if (served := workdir.served(name)) and served.origin().recipe == recipe:
            return Verdict.ALREADY_SERVED, int(served.folder.name)
        for number in reversed(workdir.withdrawn_versions(name)):
            old = ModelVersion(workdir.withdrawn_dir(name) / str(number))
            same = old.origin().recipe == recipe or _same_weights(candidate.export, old)
            if same and old.graph_file.exists():  # A push that was cut short does not count.
                return Verdict.WITHDRAWN, number
    return None


def push(
    candidate: Candidate, workdir: Workdir, name: str, check: Callable[[Path], None]
) -> tuple[Verdict, int]:
    """The verdict on a blessed model, and its version. `check` may raise to stop the push."""
    staged = ModelVersion(workdir.staging_dir(name))
    with staging_lock(workdir, name):
        if known := known_as(candidate, workdir, name):
            return known
        remove_folder(staged.folder)  # A killed run may have left one.
        try:
            _stage(candidate, staged)
            check(staged.folder)
            with versions_lock(workdir, name):  # Only now, so that a rollback need not wait.
                if workdir.served_version(name) != candidate.origin.baseline:
                    raise ShelfsightError(
                        "The served version changed after the model was compared with it, so the "
                        "model was not pushed. Run the same command again to compare it anew."
                    )
                number = _reserve_number(workdir, name)
                staged.report_file.write_text(candidate.report(number), encoding="utf-8")
                # Without this, a power cut can leave the new name on empty files.
                for path in [staged.folder, *staged.folder.rglob("*")]:
                    flush(path)
                # TF Serving loads any numbered folder that it sees, complete or not.
                move_version(staged.folder, workdir.model_dir(name) / str(number))
        finally:
            remove_folder(staged.folder)
    return Verdict.PUSHED, number


def _same_weights(new: ModelVersion, old: ModelVersion) -> bool:
    """As when only an eval image changed."""
    files = [(v.weights_file, v.classes_file) for v in (new, old)]
    return (
        Catalog.of(new) == Catalog.of(old)
        and _recognizes(new) == _recognizes(old)
        and all(
            one.exists() and other.exists() and file_digest(one) == file_digest(other)
            for one, other in zip(*files, strict=True)
        )
    )


def _recognizes(version: ModelVersion) -> bool:
    return version.recognizer_file.exists()


def _stage(candidate: Candidate, staged: ModelVersion) -> None:
    copy(candidate.export.folder, staged.folder)
    staged.evaluation_file.write_bytes(candidate.evaluation)
    staged.threshold_file.write_text(str(candidate.threshold))
    staged.write_origin(candidate.origin)


def _reserve_number(workdir: Workdir, name: str) -> int:
    """One that was never used, not even by a version that has been deleted since."""
    counter = workdir.state_dir(name) / "last-version"
    last = int(counter.read_text()) if counter.exists() else 0
    number = 1 + max([last, *workdir.all_versions(name)])
    write_whole(counter, f"{number}\n".encode())
    return number
