"""Moves a version's folder, also where that takes many steps and may be cut short."""

from pathlib import Path

from shelfsight.storage.files import copy, remove_folder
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
    graph = ModelVersion(source).graph_file
    files = sorted((file for file in source.rglob("*") if file.is_file()), key=graph.__eq__)
    pairs = [(file, target / file.relative_to(source)) for file in files]
    if any(twin.exists() and file_digest(twin) != file_digest(file) for file, twin in pairs):
        raise InputError(
            f"{source} and {target} are different models with one number. "
            "Move one of them out of the work folder."
        )
    for file, twin in pairs:
        if not twin.exists():
            twin.parent.mkdir(parents=True, exist_ok=True)
            copy(file, twin)
    if graph.exists():
        graph.unlink()
    remove_folder(source)


def rejoin(one: Path, other: Path) -> None:
    """Mends a move that was cut short, by moving the rest to the side that has the graph."""
    if ModelVersion(other).graph_file.exists() and not ModelVersion(one).graph_file.exists():
        one, other = other, one
    move_version(other, one)
