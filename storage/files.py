"""What `shutil` and `os` do on a disk only."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shelfsight.storage.paths import BucketPath, in_bucket
from shelfsight.storage.sharing import link_if_shared


def copy(source: Path, target: Path) -> None:
    """A file, or a folder with all that it holds."""
    if source.is_dir():
        target.mkdir(parents=True)
        for child in source.iterdir():
            copy(child, target / child.name)
    elif not link_if_shared(source, target):
        target.write_bytes(source.read_bytes())


def remove_folder(folder: Path) -> None:
    if folder.exists():
        folder.rmtree() if isinstance(folder, BucketPath) else shutil.rmtree(folder)


def flush(path: Path) -> None:
    """Makes a file or a folder's list outlast a power cut, as an object does once it is written."""
    if not in_bucket(path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def readable_on_disk(file: Path) -> Iterator[Path]:
    if not in_bucket(file):
        yield file
        return
    with tempfile.NamedTemporaryFile() as local:
        copy(file, Path(local.name))
        yield Path(local.name)


@contextmanager
def appendable_on_disk(file: Path) -> Iterator[Path]:
    if not in_bucket(file):
        yield file
        return
    with tempfile.NamedTemporaryFile() as local:
        try:
            yield Path(local.name)
        finally:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("ab") as remote:
                remote.write(local.read())
