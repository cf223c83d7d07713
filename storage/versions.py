"""What is known of pushed versions, and who may change them. Imports no TensorFlow."""

from contextlib import AbstractContextManager

from shelfsight.storage.locks import locked
from shelfsight.storage.version import ModelVersion, Origin
from shelfsight.storage.workdir import Workdir


def served_origin(workdir: Workdir, name: str) -> Origin:
    served = workdir.served_version(name)
    return ModelVersion(workdir.model_dir(name) / str(served)).origin() if served else Origin()


def choose_baseline(workdir: Workdir, name: str, recipe: str) -> int | None:
    """The served version, unless that is the very model which this recipe makes.

    Then it is the version that the model had to match when it was pushed, so that a repeated
    run is the same comparison, which is cached, and no model is scored against itself.
    """
    origin = served_origin(workdir, name)
    if origin.recipe != recipe:
        return workdir.served_version(name)
    return origin.baseline if origin.baseline in workdir.versions(name) else None


def serving_lock(workdir: Workdir, name: str) -> AbstractContextManager[None]:
    """Held for the moments of a push or a rollback, so that a rollback need not wait for a run."""
    return locked(workdir.state_dir(name) / "serving.lock")


def reserve_version(workdir: Workdir, name: str) -> int:
    """A number that was never used, not even by a version that has been deleted since."""
    counter = workdir.state_dir(name) / "last-version"
    last = int(counter.read_text()) if counter.exists() else 0
    version = 1 + max([last, *workdir.versions(name), *workdir.withdrawn_versions(name)])
    draft = counter.with_suffix(".new")
    draft.write_text(f"{version}\n")
    draft.replace(counter)
    return version
