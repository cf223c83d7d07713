"""Data in an object store that TFX can read. It is mirrored to a disk, and checked there."""

import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from shelfsight.support.errors import InputError

_TIME_RESOLUTION_NS = 2 * 10**9


def mirror(url: str, mirrors: Path) -> Path:
    """Brings the copy of a folder up to date, by size and time. It keeps the folder's name."""
    from tensorflow import errors, io

    url = url.rstrip("/")
    copy = mirrors / hashlib.sha256(url.encode()).hexdigest()[:12] / url.rpartition("/")[2]
    try:
        sources = {copy / name: f"{url}/{name}" for name in _files(url)}
        if any(".." in file.parts for file in [copy, *sources]):
            raise InputError(f"{url} holds a name with `..` in it.")
        for file in [file for file in copy.rglob("*") if file.is_file() and file not in sources]:
            file.unlink()
        for file, source in sources.items():
            stat = io.gfile.stat(source)
            if _version(file) != (stat.length, stat.mtime_nsec):
                file.parent.mkdir(parents=True, exist_ok=True)
                settled = time.time_ns() - stat.mtime_nsec > _TIME_RESOLUTION_NS
                io.gfile.copy(source, str(file), overwrite=True)
                if settled:  # Or an edit in the same second would look like this copy.
                    os.utime(file, ns=(stat.mtime_nsec, stat.mtime_nsec))
    except errors.OpError as error:
        raise InputError(f"{url} can't be read: {error.message}") from error
    return copy


def _files(url: str, prefix: str = "") -> Iterator[str]:
    """Not `gfile.walk`, which takes a folder that it can't list for an empty one."""
    from tensorflow import io

    for entry in io.gfile.listdir(f"{url}/{prefix}"):
        name = prefix + entry.rstrip("/")
        if io.gfile.isdir(f"{url}/{name}"):
            yield from _files(url, f"{name}/")
        else:
            yield name


def _version(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None
