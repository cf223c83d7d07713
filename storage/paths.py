"""Paths that may be URLs. fsspec is imported only when a bucket is really used."""

import errno
import io
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path, PosixPath, PurePosixPath
from typing import Any

_SCHEME = re.compile(r"^(gs|s3|hdfs|file):/+")  # pathlib leaves only one of a URL's slashes.


def place(where: Path | str) -> Path:
    """The path of a file or folder, which is a BucketPath if it is a URL."""
    return BucketPath(where) if _SCHEME.match(str(where)) else Path(where)


def in_bucket(path: Path) -> bool:
    return isinstance(path, BucketPath)


def tfx_takes(url: str) -> bool:
    """TFX reads through TensorFlow, which has no file system for `s3://` or `hdfs://`."""
    return url.startswith(("gs://", "file://"))


@contextmanager
def plain_path(folder: Path) -> Iterator[Path]:
    """The folder by a path with no `[`, `*` or `?`, which TensorFlow would take for a pattern.

    A run needs none, since its paths are relative to the work folder. A server can't do that.
    """
    if not re.search(r"[][*?\\]", str(folder)):
        yield folder
        return
    with tempfile.TemporaryDirectory() as temporary:
        link = Path(temporary, "folder")
        link.symlink_to(folder.absolute())
        yield link


class BucketPath(PosixPath):
    """The part of pathlib that we use, on fsspec.

    universal_pathlib's are no `Path`, can't `replace`, and glob nothing below a name with `[`.
    etils' import TensorFlow, and know no `file://`.
    """

    def __str__(self) -> str:
        def whole(scheme: re.Match) -> str:
            return "file:///" if scheme[1] == "file" else f"{scheme[1]}://"

        return _SCHEME.sub(whole, super().__str__())

    def __fspath__(self) -> str:
        raise TypeError(f"{self} is not on a disk")

    def __truediv__(self, other: Any) -> Any:
        return BucketPath(other) if _SCHEME.match(str(other)) else super().__truediv__(other)

    def __rtruediv__(self, other: Any) -> Any:
        # `relative_to` gives a BucketPath that is no URL.
        return self if _SCHEME.match(str(self)) else place(other).joinpath(*self.parts)

    def absolute(self) -> "BucketPath":
        return self

    def resolve(self, strict: bool = False) -> "BucketPath":
        return self

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        with self.file_system() as store:
            info = store.info(str(self))
        mode = stat.S_IFDIR if info["type"] == "directory" else stat.S_IFREG
        changed = info.get("mtime") or info.get("LastModified", 0)  # The second is S3's.
        seconds = changed.timestamp() if isinstance(changed, datetime) else changed
        return os.stat_result((mode, 0, 0, 0, 0, 0, info["size"], 0, seconds, 0))

    def open(  # type: ignore[override]
        self,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> Any:
        """An object can't grow, so appending writes all of it again."""
        kept = self.read_bytes() if "a" in mode and self.exists() else b""
        with self.file_system() as store:
            stream = store.open(str(self), "rb" if "r" in mode else "wb")
            if kept:
                stream.write(kept)
        return stream if "b" in mode else io.TextIOWrapper(stream, "utf-8", errors, newline)

    def read_bytes(self) -> bytes:
        with self.file_system() as store:
            return store.cat_file(str(self))

    def write_bytes(self, data: Any) -> int:
        with self.file_system() as store:
            store.pipe_file(str(self), data)
        return len(data)

    def iterdir(self) -> Any:
        with self.file_system() as store:
            keys = {key.rstrip("/") for key in store.ls(str(self), detail=False)}
            keys.discard(store.info(str(self))["name"].rstrip("/"))  # The folder's own marker.
        return (self / PurePosixPath(key).name for key in sorted(keys))

    def glob(self, pattern: str) -> Any:
        first, _, rest = pattern.partition("/")
        for child in self.iterdir() if self.is_dir() else ():
            if fnmatchcase(child.name, first):
                yield from child.glob(rest) if rest else [child]

    def rglob(self, pattern: str) -> Any:
        paths = self.listing() if self.is_dir() else {}
        return (path for path in paths if fnmatchcase(path.name, pattern))

    def listing(self) -> dict[Path, dict[str, Any]]:
        """All that lies below a folder, with what the store says of each, in few requests."""
        with self.file_system() as store:
            root = store.info(str(self))["name"]
            # A walk would pass over what it can't read. S3 lists in one go, and has no such option.
            strict = {} if "s3" in store.protocol else {"on_error": "raise"}
            found = store.find(str(self), withdirs=True, detail=True, **strict)
        return {
            self.joinpath(name): info
            for key, info in found.items()
            # TensorFlow marks a folder with an empty object whose name ends in a slash.
            if not key.endswith("/") and (name := PurePosixPath(key).relative_to(root)).parts
        }

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        with self.file_system() as store:
            store.makedirs(str(self), exist_ok=True)

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok or self.exists():
            with self.file_system() as store:
                store.rm_file(str(self))

    def rmtree(self) -> None:
        with self.file_system() as store:
            store.rm(str(self), recursive=True)

    def replace(self, target: Any) -> Any:
        if self.is_dir():
            raise IsADirectoryError(errno.EISDIR, "A bucket can't move a folder", str(self))
        with self.file_system() as store:
            store.mv(str(self), str(target))
        return target

    @contextmanager
    def file_system(self) -> Iterator[Any]:
        """fsspec's, for the URL. Whatever its many backends raise becomes an OSError."""
        import fsspec

        # gcsfs otherwise turns on a trial of bucket kinds that we don't need, and warns of it.
        os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        try:
            # No cache of listings, since other pods write to the same folders.
            yield fsspec.url_to_fs(str(BucketPath(*self.parts[:2])), use_listings_cache=False)[0]
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from None
        except Exception as error:
            raise OSError(
                getattr(error, "errno", None) or errno.EIO, str(error), str(self)
            ) from error
