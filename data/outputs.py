"""Keeps a command's output from harming the user's files."""

import re
from pathlib import Path

from shelfsight.support.errors import InputError


def require_outside(output: Path, data: Path) -> None:
    if output.resolve().is_relative_to(data.resolve()):
        raise InputError(f"{output} lies in the data folder, which is never written to.")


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
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{folder} can't be made: {error.strerror}.") from error
