"""Paths that may be URLs. TensorFlow is imported only when a bucket is really used."""

import errno
import io
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PosixPath
from typing import Any

_SCHEME = re.compile(r"^(gs|s3|hdfs|file):/+")  # pathlib leaves only one of a URL's slashes.


def place(where: Path | str) -> Path:
    """The path of a file or folder, which is a BucketPath if it is a URL."""
    return BucketPath(where) if _SCHEME.match(str(where)) else Path(where)


def in_bucket(path: Path) -> bool:
    return isinstance(path, BucketPath)


@contextmanager
def plain_path(folder: Path) -> Iterator[Path]:
    """The folder by a path with no `[`, `*` or `?`, which TensorFlow would take for a pattern."""
    if not re.search(r"[][*?\\]", str(folder)):
        yield folder
        return
    with tempfile.TemporaryDirectory() as temporary:
        link = Path(temporary, "folder")
        link.symlink_to(folder.absolute())
        yield link


class BucketPath(PosixPath):
    """The part of pathlib that we use, on TensorFlow's file API, which is also TFX's."""

    def __str__(self) -> str:
        def whole(scheme: re.Match) -> str:
            return "file:///" if scheme[1] == "file" else f"{scheme[1]}://"

        return _SCHEME.sub(whole, super().__str__())

    def __fspath__(self) -> str:
        raise TypeError(f"{self} is not on a disk")

    def __truediv__(self, other: Any) -> Any:
        return BucketPath(other) if _SCHEME.match(str(other)) else super().__truediv__(other)

    def __rtruediv__(self, other: Any) -> Any:
        return self

    def absolute(self) -> "BucketPath":
        return self

    def resolve(self, strict: bool = False) -> "BucketPath":
        return self

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        with self._file_api() as api:
            found = api.stat(str(self))
        mode, changed = stat.S_IFDIR if found.is_directory else stat.S_IFREG, found.mtime_nsec
        fields = (mode, 0, 0, 0, 0, 0, found.length, 0, changed // 10**9, 0)
        return os.stat_result(fields, {"st_mtime": changed / 1e9, "st_mtime_ns": changed})

    def open(  # type: ignore[override]
        self,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> Any:
        """An object is read whole, and replaced whole when it is closed."""
        stream = io.BytesIO(self.read_bytes()) if "r" in mode else _Upload(self)
        if "a" in mode and self.exists():
            stream.write(self.read_bytes())
        return stream if "b" in mode else io.TextIOWrapper(stream, "utf-8", errors, newline)

    def read_bytes(self) -> bytes:
        with self._file_api() as api, api.GFile(str(self), "rb") as file:
            return file.read()

    def write_bytes(self, data: Any) -> int:
        with self._file_api() as api, api.GFile(str(self), "wb") as file:
            file.write(data)
        return len(data)

    def iterdir(self) -> Any:
        with self._file_api() as api:
            return (self.joinpath(name) for name in api.listdir(str(self)))

    def glob(self, pattern: str) -> Any:
        first, _, rest = pattern.partition("/")
        for child in self.iterdir() if self.is_dir() else ():
            if fnmatchcase(child.name, first):
                yield from child.glob(rest) if rest else [child]

    def rglob(self, pattern: str) -> Any:
        for child in self.glob("*"):
            if fnmatchcase(child.name, pattern):
                yield child
            yield from child.rglob(pattern)

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        with self._file_api() as api:
            api.makedirs(str(self))

    def unlink(self, missing_ok: bool = False) -> None:
        with self._file_api() as api:
            api.remove(str(self))

    def rmtree(self) -> None:
        with self._file_api() as api:
            api.rmtree(str(self))

    def replace(self, target: Any) -> Any:
        with self._file_api() as api:
            api.rename(str(self), str(target), overwrite=True)
        return target

    def rename(self, target: Any) -> Any:
        """Moves a folder file by file. Subfolders go first, so saved_model.pb arrives last."""
        target.mkdir()
        for child in sorted(self.iterdir(), key=lambda child: (child.is_file(), child.name)):
            (child.replace if child.is_file() else child.rename)(target / child.name)
        if self.exists():
            self.rmtree()
        return target

    @contextmanager
    def _file_api(self) -> Iterator[Any]:
        import tensorflow as tf

        try:
            yield tf.io.gfile
        except tf.errors.NotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from None
        except tf.errors.OpError as error:
            raise OSError(errno.EIO, error.message, str(self)) from error


class _Upload(io.BytesIO):
    def __init__(self, target: BucketPath) -> None:
        self._target = target

    def close(self) -> None:
        if not self.closed:
            content = self.getvalue()
            super().close()
            self._target.write_bytes(content)
