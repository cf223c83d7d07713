"""Deletes what a run made, and nothing that lies beside it."""

from collections.abc import Iterable
from pathlib import Path

from shelfsight.storage.files import remove_folder
from shelfsight.storage.paths import in_bucket


def folder_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _own_size(path: Path) -> int:
    """A file that versions share is not freed by deleting one of its names."""
    return path.stat().st_size if path.is_file() and path.stat().st_nlink < 2 else 0


def delete_from(folder: Path, patterns: Iterable[str]) -> int:
    """Deletes what matches, and the folders that this leaves empty. Gives the bytes freed.

    We make no symbolic links, so one is the user's, and so is all behind it.
    """
    freed = 0
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        way = [path, *(above for above in path.parents if above.is_relative_to(folder))]
        if not in_bucket(path) and any(step.is_symlink() for step in way):
            continue
        if path.is_dir():
            freed += sum(map(_own_size, path.rglob("*")))
            remove_folder(path)
        else:
            freed += _own_size(path)
            path.unlink()
        for above in way[1:]:
            if not any(above.glob("*")):
                remove_folder(above)
    return freed
