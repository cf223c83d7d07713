"""Puts a version into the watched folder, whole or not at all. Imports no TensorFlow."""

import json
from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path

from shelfsight.components.versions import EXTRA, Origin, reserve_version, serving_lock
from shelfsight.data.digests import file_digest
from shelfsight.data.errors import ShelfsightError
from shelfsight.data.workdir import Workdir
from shelfsight.storage.files import copy, flush, remove_folder

TRAINING_IMAGES = f"{EXTRA}/training_images.txt"
LEARNT_FILES = (f"{EXTRA}/weights.npz", "assets/classes.txt")

PUSHED, REFUSED, ALREADY_SERVED, WITHDRAWN = "pushed", "refused", "already served", "withdrawn"


@dataclass(frozen=True)
class Candidate:
    export: Path
    report: Path
    origin: Origin
    training_images: Set[str]  # Their SHA-256 digests.


def push(
    candidate: Candidate, workdir: Workdir, name: str, check: Callable[[Path], None]
) -> tuple[str, int]:
    """The verdict on a blessed model, and its version. `check` may raise to stop the push."""
    with serving_lock(workdir, name):
        served = workdir.served_version(name)
        if served and _same_recipe(candidate, workdir.model_dir(name) / str(served)):
            return ALREADY_SERVED, served
        for version in reversed(workdir.withdrawn_versions(name)):
            folder = workdir.withdrawn_dir(name) / str(version)
            if _same_recipe(candidate, folder) or _same_weights(candidate, folder):
                return WITHDRAWN, version
        if served != candidate.origin.baseline:
            raise ShelfsightError(
                "The served version changed during this run, so the model was not pushed. "
                "Run the same command again to compare it with the one that is served now."
            )
        staged = workdir.state_dir(name) / "staged"
        remove_folder(staged)  # A killed run may have left one.
        try:
            _stage(candidate, staged)
            check(staged)
            workdir.model_dir(name).mkdir(parents=True, exist_ok=True)
            version = reserve_version(workdir, name)
            # TF Serving loads any numbered folder that it sees, complete or not.
            staged.rename(workdir.model_dir(name) / str(version))
        finally:
            remove_folder(staged)
        return PUSHED, version


def _same_recipe(candidate: Candidate, version_dir: Path) -> bool:
    return Origin.of(version_dir).recipe == candidate.origin.recipe


def _same_weights(candidate: Candidate, version_dir: Path) -> bool:
    """As when only an eval image changed."""
    return all(
        (version_dir / name).exists()
        and file_digest(candidate.export / name) == file_digest(version_dir / name)
        for name in LEARNT_FILES
    )


def _stage(candidate: Candidate, staged: Path) -> None:
    copy(candidate.export, staged)
    copy(candidate.report / "report.html", staged / EXTRA / "report.html")
    copy(candidate.report / "summary.json", staged / EXTRA / "evaluation.json")
    threshold = json.loads((candidate.report / "summary.json").read_bytes())["score_threshold"]
    (staged / "assets/score_threshold.txt").write_text(str(threshold))
    digests = sorted(candidate.training_images)
    (staged / TRAINING_IMAGES).write_text("".join(f"{digest}\n" for digest in digests))
    candidate.origin.write(staged)
    # Without this, a power cut can leave the new name on empty files.
    for path in [staged, *staged.rglob("*")]:
        flush(path)
