"""Finds the files of a data folder, and says what its folders' names mean."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from shelfsight.data.problems import Problems, Unreadable
from shelfsight.support.environment import FORMAT_FILE

File = PurePosixPath
"""A path under the data folder."""

LFS_POINTER = b"version https://git-lfs"
IS_LFS_POINTER = "is a Git LFS pointer, not the file itself; run `git lfs pull`"

_IGNORED = {
    *("__macosx", "__pycache__", "@eadir", "#recycle", "$recycle.bin", "lost+found"),
    *("system volume information", "shelfsight-runs"),
    *("segmentationclass", "segmentationobject", "segmentationclassaug"),  # Masks, not photos.
}
_ROLES = {
    *("annotations", "annotation", "annots", "anns", "labels", "label", "xmls", "xml"),
    *("jpegimages", "pngimages", "images", "image", "imgs", "img", "photos", "pictures"),
}
_SPLITS = {
    **dict.fromkeys(("train", "training", "训练", "训练集"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "evaluation", "验证", "验证集"), "val"),
    **dict.fromkeys(("test", "testing", "测试", "测试集"), "test"),
    "trainval": "trainval",
}


def find_files(root: Path, problems: Problems, top: File = File()) -> list[File]:  # noqa: B008
    """All files in order of name, without hidden ones and system litter. Follows links."""

    def walk(folder: File, above: set[Path]) -> Iterator[File]:
        real = (root / folder).resolve()
        if any(ancestor.is_relative_to(real) for ancestor in above):
            return  # A link back up.
        try:
            entries = sorted(os.scandir(real), key=lambda entry: entry.name)
        except OSError as error:
            problems.error(folder, f"can't be read ({error.strerror})")
            return
        if folder.parts and any(entry.name == FORMAT_FILE for entry in entries):
            return  # A work folder.
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name.lower() in _IGNORED:
                continue
            if os.path.isdir(entry):  # noqa: PTH112 (entry.is_dir fails on a link to itself)
                yield from walk(folder / entry.name, above | {real})
            else:
                yield folder / entry.name

    return list(walk(top, set()))


def folders_holding(files: Iterable[File]) -> set[File]:
    return {above for parent in {f.parent for f in files} for above in (parent, *parent.parents)}


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise Unreadable(f"is larger than {limit // 2**20} MB, the limit")
        if not path.is_file():
            raise Unreadable("is not a regular file")
        content = path.read_bytes()
    except OSError as error:
        raise Unreadable(f"can't be read ({error.strerror})") from error
    if content.startswith(LFS_POINTER):
        raise Unreadable(IS_LFS_POINTER)
    return content


def read_text(path: Path, limit: int) -> str:
    content = read_bytes(path, limit)
    try:
        return content.decode(json.detect_encoding(content))  # Goes by the byte order mark.
    except UnicodeDecodeError as error:
        raise Unreadable("is not UTF-8 text; save it as UTF-8") from error


def folded(name: str) -> str:
    """The same for names that differ in letter case, or in how macOS spells accents."""
    return unicodedata.normalize("NFC", name.casefold())


def location(file: File) -> tuple[str, ...]:
    """The file's folders, without those that only say what kind of file it is."""
    return tuple(folded(part) for part in file.parts[:-1] if not names_a_role(part))


def names_a_role(folder: str) -> bool:
    return folded(folder) in _ROLES


def split_named(name: str) -> str | None:
    """The split in a name such as `Valid`, `train2017` or `test_images`; none in `toy_train`."""
    words = set(re.findall(r"[^\W\d_]+", name.lower())) - _ROLES - {"set", "data", "list", "voc"}
    if words == {"train", "val"}:
        return "trainval"
    return _SPLITS.get(words.pop()) if len(words) == 1 else None


def folder_split(file: File) -> str | None:
    """The split that the innermost such folder names."""
    return next(filter(None, map(split_named, reversed(file.parts[:-1]))), None)
