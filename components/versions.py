"""What is known of pushed versions, and who may change them. Imports no TensorFlow."""

import json
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from shelfsight.data.workdir import Workdir
from shelfsight.storage.locks import locked

EXTRA = "assets.extra"
ORIGIN_FILE = f"{EXTRA}/origin.json"


@dataclass(frozen=True)
class Origin:
    recipe: str | None = None
    baseline: int | None = None  # The version that the gate compared it with.

    @classmethod
    def of(cls, version_dir: Path) -> "Origin":
        file = version_dir / ORIGIN_FILE
        return cls(**json.loads(file.read_bytes())) if file.exists() else cls()

    def write(self, version_dir: Path) -> None:
        (version_dir / ORIGIN_FILE).write_text(json.dumps(asdict(self)))


def read_classes(saved_model: Path) -> tuple[str, ...]:
    """Label n is the nth. Split as bytes, since text also breaks at characters of a name."""
    lines = (saved_model / "assets/classes.txt").read_bytes().splitlines()
    return tuple(line.decode() for line in lines)


def served_origin(workdir: Workdir, name: str) -> Origin:
    served = workdir.served_version(name)
    return Origin.of(workdir.model_dir(name) / str(served)) if served else Origin()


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
