"""Puts a version into the watched folder, whole or not at all. Imports no TensorFlow."""

import json
from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path

from shelfsight.storage.files import copy, flush, remove_folder
from shelfsight.storage.version import ModelVersion, Origin
from shelfsight.storage.versions import reserve_version, serving_lock
from shelfsight.storage.workdir import Workdir
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import ShelfsightError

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
    return ModelVersion(version_dir).origin().recipe == candidate.origin.recipe


def _same_weights(candidate: Candidate, version_dir: Path) -> bool:
    """As when only an eval image changed."""
    new, old = ModelVersion(candidate.export), ModelVersion(version_dir)
    return (
        old.weights_file.exists()
        and file_digest(new.weights_file) == file_digest(old.weights_file)
        and new.classes() == old.classes()
    )


def _stage(candidate: Candidate, staged: Path) -> None:
    copy(candidate.export, staged)
    version = ModelVersion(staged)
    copy(candidate.report / "report.html", version.report_file)
    copy(candidate.report / "summary.json", version.evaluation_file)
    threshold = json.loads((candidate.report / "summary.json").read_bytes())["score_threshold"]
    version.threshold_file.write_text(str(threshold))
    digests = sorted(candidate.training_images)
    version.training_images_file.write_text("".join(f"{digest}\n" for digest in digests))
    version.write_origin(candidate.origin)
    # Without this, a power cut can leave the new name on empty files.
    for path in [staged, *staged.rglob("*")]:
        flush(path)
