"""A data set's files, as the readers of all formats see them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from shelfsight.data.files import File, folded, folder_split, read_text, split_named
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.images import IMAGE_SUFFIXES
from shelfsight.data.limits import MAX_LABELS_BYTES
from shelfsight.data.problems import Problems, Unreadable, some

_HOLDS_LABELS = re.compile(r"annotation|instances|coco|label|project-|result|export|train|val|test")


class Listed(NamedTuple):
    """A photo in a file that labels many."""

    names: tuple[str, ...]  # What its file may be called, likeliest first.
    read_labels: Callable[[], Labels]
    split: str | None = None


@dataclass
class Folder:
    root: Path
    files: list[File]
    problems: Problems
    chosen: File | None = None  # The label file that the user named, if any.
    claimed: set[File] = field(default_factory=set)  # Photos that some label file may be meant for.

    def with_suffix(self, *suffixes: str) -> list[File]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    @cached_property
    def photos(self) -> list[File]:
        return [file for file in self.files if file.suffix.lower() in IMAGE_SUFFIXES]

    @cached_property
    def documents(self) -> dict[File, Any]:
        """What each JSON file holds. A broken one matters only if its name suggests labels."""
        found = {}
        for file in self.with_suffix(".json"):
            try:
                found[file] = _parsed(read_text(self.root / file, MAX_LABELS_BYTES))
            except Unreadable as error:
                name = folded(file.stem)
                if file == self.chosen or _HOLDS_LABELS.search(name) or (name,) in self._by_ending:
                    self.problems.error(file, str(error))
        return found

    def entries_of(self, label_file: File, listed: Iterable[Listed]) -> list[Entry]:
        entries, absent = [], []
        own_split = folder_split(label_file) or _split_in(label_file.stem)
        for names, read_labels, split in listed:
            found = next(filter(None, (self.photos_called(n, label_file) for n in names)), [])
            self.claimed.update(found)
            if len(found) == 1:
                split = split or own_split or folder_split(found[0])
                entries.append(Entry(label_file, found[0], read_labels, split, shares_file=True))
            elif found:
                message = f"names several images at once ({names[0]}: {some(found)})"
                self.problems.error(label_file, message)
            else:
                absent.append(names[0][-80:])
        if absent:
            self.problems.warn(label_file, f"lists images that are absent ({some(absent)})")
        return entries

    def photos_called(self, name: str, label_file: File) -> list[File]:
        """Paths in label files are those of another machine, so the longest ending that fits wins.
        Of several photos, the one that is nearest to the label file does."""
        split = folder_split(label_file)
        for text in dict.fromkeys((name, unquote(name.partition("?")[0]))):
            parts = parts_of(text)
            for start in range(len(parts)):
                found = self._by_ending.get(parts[start:], [])
                # Never a namesake in another split's folder, unless the path leads there.
                if len(parts) - start == 1 and split:
                    found = [photo for photo in found if folder_split(photo) in (split, None)]
                if found:
                    return _nearest(found, label_file)
        return []

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[File]]:
        index = defaultdict(list)
        for photo in self.photos:
            parts = parts_of(str(photo))
            for start in range(len(parts)):
                index[parts[start:]].append(photo)
            index[folded(photo.stem),].append(photo)
        return index


def parts_of(path: str) -> tuple[str, ...]:
    """Of a path from any system."""
    return tuple(part for part in re.split(r"[\\/]", folded(path.strip())) if part.strip("."))


def _split_in(stem: str) -> str | None:
    """As in `instances_val2017`, `train_labels` and `validation-annotations-bbox`."""
    splits = {split_named(word) for word in re.findall(r"[^\W\d_]+", stem)} - {None}
    return splits.pop() if len(splits) == 1 else None


def _nearest(photos: list[File], label_file: File) -> list[File]:
    if len(photos) == 1:
        return photos
    split = folder_split(label_file) or _split_in(label_file.stem)

    def nearness(photo: File) -> tuple[int, bool, bool]:
        shared = len(commonprefix([photo.parts, label_file.parts]))
        return shared, photo.parent == label_file.parent, folder_split(photo) == split

    best = max(map(nearness, photos))
    return [photo for photo in photos if nearness(photo) == best]


def _parsed(text: str) -> Any:
    def without_pixels(members: dict[str, Any]) -> dict[str, Any]:
        members.pop("imageData", None)  # LabelMe keeps a copy of the photo there.
        return members

    try:
        return json.loads(text, object_hook=without_pixels)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is not valid JSON ({error})") from error
