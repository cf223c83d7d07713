"""Changes the served version by moving folders, so that a stock TF Serving follows."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shelfsight.storage.model_locks import versions_lock
from shelfsight.storage.moving import move_version, rejoin
from shelfsight.storage.publishing import publish
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError


@dataclass(frozen=True)
class Rollback:
    name: str
    version: int
    previous: int | None
    withdrawn: list[int]


def roll_back(
    workdir: Workdir, name: str | None, to: int | None, check: Callable[[Path], None]
) -> Rollback:
    """`check` raises if the version in a folder does not work."""
    workdir.check_format()
    name = workdir.choose_name(name)
    watched, withdrawn = workdir.model_dir(name), workdir.withdrawn_dir(name)
    # Before the lock: the user means the version that is served now, not one that a push adds.
    target = _choose_target(workdir, name, to)
    with versions_lock(workdir, name):
        previous = workdir.served_version(name)
        for split in set(workdir.versions(name)) & set(workdir.withdrawn_versions(name)):
            rejoin(watched / str(split), withdrawn / str(split))
        versions = workdir.versions(name)
        folder = (watched if target in versions else withdrawn) / str(target)
        try:
            check(folder)
        except ShelfsightError as error:
            others = ", ".join(str(v) for v in workdir.all_versions(name) if v != target)
            raise ShelfsightError(
                f"Version {target} is damaged, so nothing was changed: {error}"
                + (f"\nChoose another with --to: {others}" if others else "")
            ) from error
        # A server takes the highest version. In this order it never sees a third one on top.
        if target not in versions:
            move_version(folder, watched / str(target))
        higher = [version for version in versions if version > target]
        for version in higher:
            move_version(watched / str(version), withdrawn / str(version))
    publish(workdir, name)
    return Rollback(name, target, previous, higher)


def _choose_target(workdir: Workdir, name: str, to: int | None) -> int:
    versions, known = workdir.versions(name), workdir.all_versions(name)
    if to is None and len(versions) > 1:
        return versions[-2]
    if to is None and versions:
        raise InputError(f"{name} has no version before {versions[0]}, which stays served.")
    if to is None or to not in known:
        state = "" if versions else f"No version of {name} is served. "
        raise InputError(f"{state}--to must be one of: {', '.join(map(str, known))}")
    return to
