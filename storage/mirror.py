"""Data in a bucket is mirrored to a disk, and checked there."""

import hashlib
from pathlib import Path

from shelfsight.storage.paths import BucketPath, in_bucket, place
from shelfsight.support.environment import cache_folder
from shelfsight.support.errors import InputError

# Those of these that a store has tell one content of an object from the next.
_VERSION_FIELDS = ("name", "size", "mtime", "LastModified", "generation", "ETag")


def on_disk(source: Path) -> Path:
    """The path itself or, for a URL, its copy in the user's cache."""
    if not in_bucket(place(source)):
        return source
    return mirror(str(place(source)), cache_folder() / "buckets")


def mirror(url: str, mirrors: Path) -> Path:
    """Brings the copy of a folder or file up to date. It keeps its name."""
    source = place(url)
    if not isinstance(source, BucketPath):
        raise InputError(f"{url} is not a bucket's URL, such as s3://bucket/photos.")
    key = _digest(str(source))[:12]
    try:
        _update(source, mirrors / key / source.name, mirrors / f"{key}.fetched")
    except OSError as error:
        raise InputError(f"{url} can't be copied: {error.strerror}") from error
    return mirrors / key / source.name


def _update(source: BucketPath, copy: Path, record: Path) -> None:
    files = {path: info for path, info in source.listing().items() if info["type"] != "directory"}
    if is_file := source.is_file():
        with source.file_system() as store:
            files = {source: store.info(str(source))}
    if any(".." in path.parts for path in [source, *files]):
        raise InputError(f"{source} holds a name with `..` in it.")
    copies = {path: copy.joinpath(*path.parts[len(source.parts) :]) for path in files}
    versions = {path: _digest([*map(info.get, _VERSION_FIELDS)]) for path, info in files.items()}
    for gone in set(filter(Path.is_file, copy.rglob("*"))) - set(copies.values()):
        gone.unlink()
    fetched = set(record.read_text().split() if record.exists() else ())
    stale = [path for path in files if versions[path] not in fetched or not copies[path].exists()]
    for folder in {copy.parent if is_file else copy, *(copies[path].parent for path in stale)}:
        folder.mkdir(parents=True, exist_ok=True)
    with source.file_system() as store:  # It fetches many at a time.
        store.get([str(path) for path in stale], [str(copies[path]) for path in stale])
    record.write_text("\n".join(versions.values()))


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()
