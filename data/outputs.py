"""Keeps a command's output from harming the user's files."""

import re
from collections.abc import Sequence
from pathlib import Path

from shelfsight.support.errors import InputError


def require_outside(output: Path, data: Path | Sequence[Path]) -> None:
    sources = [data] if isinstance(data, Path) else data
    if any(output.resolve().is_relative_to(source.resolve()) for source in sources):
        raise InputError(f"{output} lies in the data folder, which is never written to.")


def write_page(file: Path, page: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, encoding="utf-8")
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{file} can't be written: {error.strerror}.") from error


def require_new(folder: Path) -> None:
    """For labels, which a person may have corrected since they were written."""
    if folder.is_dir() and (held := [f.name for f in folder.iterdir() if f.name != ".DS_Store"]):
        raise InputError(f"{folder} holds files, such as {min(held)}. Name a new folder.")
    _make(folder)


def clear_own_files(folder: Path, marker: str, own: str) -> None:
    """Empties a folder that this command wrote before, and refuses any other that holds files.

    Such a folder holds the file `marker`, and every other path in it matches the pattern `own`.
    """
    files = [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
    files = sorted(path for path in files if path.name != ".DS_Store")
    for path in files:
        name = path.relative_to(folder).as_posix()
        if not (folder / marker).is_file() or not (name == marker or re.fullmatch(own, name)):
            raise InputError(f"{folder} holds other files, such as {name}. Name a new folder.")
    for path in files:
        if path != folder / marker:
            path.unlink()
    _make(folder)


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{folder} can't be made: {error.strerror}.") from error
