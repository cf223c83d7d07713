"""Moves a version's folder, also where that takes many steps and may be cut short."""

from pathlib import Path

from shelfsight.storage.files import copy_files, remove_folder
from shelfsight.storage.paths import in_bucket
from shelfsight.storage.version import ModelVersion
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import InputError


def move_version(source: Path, target: Path) -> None:
    """A bucket can't rename a folder. There the graph is copied last and deleted first, so one
    side is whole at any moment, and a folder that has the graph has it all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if not in_bucket(source) and not target.exists():
        source.rename(target)
        return
    pairs = _pairs(source, target)
    if any(twin.exists() and file_digest(twin) != file_digest(file) for file, twin in pairs):
        raise InputError(
            f"{source} and {target} are different models with one number. "
            "Move one of them out of the work folder."
        )
    copy_version(source, target)
    remove_version(source)


def copy_version(source: Path, target: Path) -> None:
    """Adds the files that are missing, and the graph last."""
    graph = ModelVersion(source).graph_file
    pairs = [(file, twin) for file, twin in _pairs(source, target) if not twin.exists()]
    copy_files([pair for pair in pairs if pair[0] != graph])
    copy_files([pair for pair in pairs if pair[0] == graph])


def remove_version(folder: Path) -> None:
    ModelVersion(folder).graph_file.unlink(missing_ok=True)
    remove_folder(folder)


def _pairs(source: Path, target: Path) -> list[tuple[Path, Path]]:
    files = (file for file in source.rglob("*") if file.is_file())
    return [(file, target / file.relative_to(source)) for file in files]


def rejoin(one: Path, other: Path) -> None:
    """Mends a move that was cut short, by moving the rest to the side that has the graph."""
    if ModelVersion(other).graph_file.exists() and not ModelVersion(one).graph_file.exists():
        one, other = other, one
    move_version(other, one)
