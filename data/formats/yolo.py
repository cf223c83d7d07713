"""YOLO, of Ultralytics and of Darknet: a text file for each photo, with a row for each box."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.files import File, read_text, split_named
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder
from shelfsight.data.formats.pairing import pair
from shelfsight.data.formats.values import box_around, class_name, number
from shelfsight.data.formats.yolo_settings import (
    Settings,
    find_settings,
    is_name_list,
    photos_by_split,
)
from shelfsight.data.limits import MAX_TEXT_BYTES
from shelfsight.data.problems import WHOLE_FOLDER, Unreadable


def find_entries(folder: Folder) -> list[Entry]:
    if not (all_settings := find_settings(folder)):
        return []

    @cache
    def settings_for(directory: File) -> Settings:
        """The nearest above it. Darknet's may lie in a folder of their own."""
        above = [s for s in all_settings if directory.is_relative_to(s.file.parent)]
        if not above and any(s.names != all_settings[0].names for s in all_settings):
            raise Unreadable("lies below none of the folder's lists of classes, which differ")
        return max(above or all_settings, key=lambda s: len(s.file.parts))

    def labels(file: File) -> Labels:
        return _labels(folder.root / file, settings_for(file.parent))

    entries = _pair(folder, labels)
    for settings in all_settings if entries else ():
        try:
            entries = _with_splits(folder, settings, entries)
        except Unreadable as error:
            folder.problems.error(settings.file, f"names a list of images that {error}")
    return entries


def find_unnamed(folder: Folder) -> list[Entry]:
    """Without a list of classes, nothing says that text files beside photos are labels."""
    entries = _pair(folder, lambda file: _labels(folder.root / file, None))
    for entry in entries:
        with suppress(Unreadable):
            if entry.read_labels().objects:
                message = "has no data.yaml or classes.txt, so its classes are called by number"
                folder.problems.warn(WHOLE_FOLDER, message)
                return entries
    return []


def _pair(folder: Folder, labels: Callable[[File], Labels]) -> list[Entry]:
    texts = [file for file in folder.with_suffix(".txt") if not is_name_list(file)]
    entries, alone = pair(folder, texts, lambda file: partial(labels, file))
    with_labels = {entry.label_file.parent for entry in entries}
    for file in alone:
        is_other = split_named(file.stem) or file.stem.lower().startswith("readme")
        if file.parent in with_labels and not is_other:
            folder.problems.warn(file, "is left out: it has no image of the same name")
    return entries


def _with_splits(folder: Folder, settings: Settings, entries: list[Entry]) -> list[Entry]:
    by_split = photos_by_split(folder, settings)
    splits = {p: split for split in ("train", "val", "test") for p in by_split.get(split, ())}
    if by_split.get("train") and by_split["train"] == by_split.get("val"):
        folder.problems.warn(settings.file, "has the same images in train and val")
        splits |= dict.fromkeys(by_split["train"], "train")
    elif by_split.get("val") and by_split.get("test") == by_split["val"]:
        splits |= dict.fromkeys(by_split["val"], "val")
    missing = sorted(splits.keys() - {entry.image for entry in entries} - folder.claimed)
    for photo in missing:  # As Ultralytics reads them.
        folder.problems.warn(photo, "has no label file, so it counts as a photo of nothing")
    backgrounds = [Entry(photo, photo, partial(Labels, None, [])) for photo in missing]
    return [
        replace(e, folder_split=splits.get(e.image, e.folder_split)) for e in entries + backgrounds
    ]


def _labels(path: Path, settings: Settings | None) -> Labels:
    objects = []
    for line, text in enumerate(read_text(path, MAX_TEXT_BYTES).splitlines(), 1):
        cells, where = _cells(text.partition("#")[0]), f"line {line}"
        if not cells:
            continue
        label, *values = (number(cell, where) for cell in cells)
        if settings and settings.has_keypoints:
            values = values[:4]
        if len(values) in (4, 5):  # A fifth is a model's confidence.
            x, y, width, height = values[:4]
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        else:
            box = box_around(values, where)
        objects.append(LabelledObject(_name(label, settings, where), box))
    return Labels(None, objects, in_fractions=True)


def _cells(text: str) -> list[str]:
    """A comma is a decimal one where something else parts the cells."""
    cells = re.split(r",?[\s;]+", text.strip())
    return [
        *filter(None, (c.replace(",", ".") for c in cells) if cells[1:] else cells[0].split(","))
    ]


def _name(label: float, settings: Settings | None, where: str) -> str:
    if not label.is_integer() or label < 0:
        raise Unreadable(f"has a row that does not begin with a class's number ({where})")
    if settings and int(label) not in settings.names:
        raise Unreadable(f"has a class with no name ({label:g} is not in {settings.file}, {where})")
    return class_name(settings.names[int(label)] if settings else int(label), where)
