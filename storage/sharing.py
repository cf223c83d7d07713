"""Versions share their large files through hard links, where the disk has those."""

from contextlib import suppress
from pathlib import Path

from shelfsight.storage.paths import in_bucket
from shelfsight.support.digests import file_digest

_LARGE_BYTES = 1_000_000  # No file of this size is ever changed in place.


def share_large_files(folder: Path, pool: Path) -> None:
    """Makes each a link to the file of the same content in `pool`. Copies keep the link."""
    if in_bucket(folder):
        return
    pool.mkdir(parents=True, exist_ok=True)
    for file in [file for file in folder.rglob("*") if file.stat().st_size > _LARGE_BYTES]:
        twin = pool / file_digest(file)
        with suppress(OSError):  # The file then stays a copy.
            if twin.exists() and file_digest(twin) == twin.name:
                (link := file.with_name(f"{file.name}.link")).hardlink_to(twin)
                link.replace(file)
            else:
                twin.unlink(missing_ok=True)
                twin.hardlink_to(file)


def unused_files(pool: Path) -> list[str]:
    return [file.name for file in pool.glob("*") if file.stat().st_nlink == 1]


def link_if_shared(source: Path, target: Path) -> bool:
    status = source.stat()
    if status.st_nlink > 1 and status.st_size > _LARGE_BYTES and not in_bucket(target):
        with suppress(OSError):
            target.hardlink_to(source)
            return True
    return False
