"""Finds the version that a path means."""

from pathlib import Path
from typing import NamedTuple

from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir, numbered_children
from shelfsight.support.errors import InputError


class Located(NamedTuple):
    name: str
    number: int  # 0 for a version's folder that has been renamed.
    files: ModelVersion


def locate(path: Path, name: str | None = None) -> Located:
    """A work folder's served version, the highest in a model's folder, or a version's folder."""
    path = path.expanduser().absolute()
    if ModelVersion(path).graph_file.exists():
        is_numbered = path.name.isascii() and path.name.isdigit()
        about = (path.parent.name, int(path.name)) if is_numbered else (path.name, 0)
        return Located(*about, ModelVersion(path))
    if (workdir := Workdir(path)).exists() or workdir.models.is_dir():
        workdir.check_format()
        path = workdir.model_dir(workdir.choose_name(name))
    if not (numbers := numbered_children(path)):
        cause = "holds no served model" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Name a work folder, a model's folder or a version's.")
    files = ModelVersion(path / str(numbers[-1]))
    files.require_whole()
    return Located(path.name, numbers[-1], files)
