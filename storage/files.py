"""What `shutil` and `os` do on a disk only."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from shelfsight.storage.paths import BucketPath, in_bucket
from shelfsight.storage.sharing import link_if_shared
from shelfsight.support.repeating import every

LOG_SECONDS = 30
_COPIES_AT_ONCE = 8


def copy(source: Path, target: Path) -> None:
    """A file, or a folder with all that it holds."""
    copy_files(list(_pairs(source, target)))


def copy_files(pairs: Sequence[tuple[Path, Path]]) -> None:
    """Several at a time, since each request to a bucket spends most of its time waiting."""

    def copy_one(source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not link_if_shared(source, target):
            target.write_bytes(source.read_bytes())

    with ThreadPoolExecutor(_COPIES_AT_ONCE) as threads:
        list(threads.map(lambda pair: copy_one(*pair), pairs))


def _pairs(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """Each file with its place. It makes the folders on the way, also empty ones."""
    if not source.is_dir():
        yield source, target
        return
    target.mkdir(parents=True)
    for child in source.iterdir():
        yield from _pairs(child, target / child.name)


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
    """A log. An object can't grow, so in a bucket all of it is written again from time to time."""
    if not in_bucket(file):
        yield file
        return
    with tempfile.NamedTemporaryFile() as local:

        def upload() -> None:
            if new := local.read():
                try:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    with file.open("ab") as remote:
                        remote.write(new)
                except OSError:
                    local.seek(-len(new), os.SEEK_CUR)  # The next upload takes it along.
                    raise

        try:
            with every(LOG_SECONDS, upload):
                yield Path(local.name)
        finally:
            upload()
