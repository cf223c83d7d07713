"""Changes the served version by moving folders, so that a stock TF Serving follows."""

from typing import Any

from shelfsight.storage.versions import serving_lock
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError


def roll_back(workdir: Workdir, name: str | None, to: int | None) -> dict[str, Any]:
    workdir.check_format()
    name = workdir.choose_name(name)
    watched, withdrawn = workdir.model_dir(name), workdir.withdrawn_dir(name)
    with serving_lock(workdir, name):
        versions = workdir.versions(name)
        target = _choose_target(workdir, name, to)
        higher = [version for version in versions if version > target]
        for version in higher:
            if (withdrawn / str(version)).exists():
                raise InputError(
                    f"Version {version} is in both {watched} and {withdrawn}. Remove one."
                )
        # A server takes the highest version. In this order it never sees a third one on top.
        if target not in versions:
            (withdrawn / str(target)).rename(watched / str(target))
        for version in higher:
            withdrawn.mkdir(parents=True, exist_ok=True)
            (watched / str(version)).rename(withdrawn / str(version))
    return {"name": name, "version": target, "previous": versions[-1], "withdrawn": higher}


def _choose_target(workdir: Workdir, name: str, to: int | None) -> int:
    versions = workdir.versions(name)
    if to is None:
        if len(versions) < 2:
            raise InputError(f"{name} has no version before {versions[0]}, which stays served.")
        return versions[-2]
    known = sorted({*versions, *workdir.withdrawn_versions(name)})
    if to not in known:
        raise InputError(f"--to must be one of: {', '.join(map(str, known))}")
    return to
