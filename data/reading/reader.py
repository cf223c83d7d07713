"""From a folder to a Dataset: find the entries, split them, read each one, then judge the whole."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.progress import track

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject, Split
from shelfsight.data.files import find_files
from shelfsight.data.formats import FORMATS, class_folders
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.problems import WHOLE_FOLDER, Problems, Unreadable
from shelfsight.data.reading.boxes import Frame, find_frame, fit_objects
from shelfsight.data.reading.class_names import choose_spellings
from shelfsight.data.reading.photos import ImageFacts, read_photo
from shelfsight.data.reading.requirements import doubts, obstacles
from shelfsight.data.splits.assignment import (
    assign_splits,
    split_by_hash,
    with_every_class_trained,
)
from shelfsight.data.splits.lists import read_split_lists
from shelfsight.data.splits.repeats import without_repeats
from shelfsight.support.errors import InputError
from shelfsight.support.terminal import err

_MOST_THREADS = 4  # Each may hold a decoded photo.


@dataclass(slots=True)
class _Reading:
    entry: Entry
    photo: ImageFacts
    split: Split
    frame: Frame
    objects: list[LabelledObject]

    def to_image(self) -> LabelledImage:
        file, photo = str(self.entry.image), self.photo
        size, objects = (photo.width, photo.height), tuple(self.objects)
        return LabelledImage(file, self.split, *size, objects, photo.sha256, photo.fingerprint)


def read_dataset(root: Path, show_progress: bool = False, keep_repeats: bool = False) -> Dataset:
    """Reads every label and decodes every image, and keeps no pixels. Writes nothing.

    A training photo that repeats an eval photo is left out, unless `keep_repeats` is set.
    """
    if not root.is_dir():
        raise InputError(f"{root} {'is not a folder' if root.exists() else 'does not exist'}.")
    problems = Problems()
    files = find_files(root, problems)
    by_folder = class_folders.find_entries(root, files, problems)
    entries = by_folder or [e for find in FORMATS.values() for e in find(root, files, problems)]
    splits = assign_splits(entries, read_split_lists(root, files, entries, problems), problems)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        found = threads.map(partial(_read_entry, root, problems), splits, splits.values())
        if show_progress and err.is_terminal:
            found = iter(track(found, "Reading", len(splits), console=err, transient=True))
        try:
            readings = sorted(filter(None, found), key=lambda reading: str(reading.entry.image))
        finally:
            threads.shutdown(cancel_futures=True)  # Ctrl-C need not wait for the rest.

    _unify_names(readings, problems)
    _warn_of_unsure_frames(readings, problems)
    images = tuple(reading.to_image() for reading in readings)
    by_hash = None in splits.values()
    if by_folder and by_hash:
        images = with_every_class_trained(images)
    if not keep_repeats:
        images = without_repeats(images, problems)
    for message in (*obstacles(images, by_hash), *doubts(images)):
        problems.warn(WHOLE_FOLDER, message)
    in_order = sorted(set(problems), key=lambda p: (p.file, p.severity, p.message))
    return Dataset(root, images, tuple(in_order), by_hash, bool(by_folder))


def _read_entry(
    root: Path, problems: Problems, entry: Entry, split: Split | None
) -> _Reading | None:
    try:
        photo = read_photo(root / entry.image)
    except Unreadable as error:
        problems.error(entry.image, str(error))
        photo = None
    try:
        labels = entry.read_labels()  # Even so, for all errors to be listed at once.
        if photo is None:
            return None
        if labels.whole_photo:
            whole = LabelledObject(labels.whole_photo, (0, 0, photo.width, photo.height))
            labels = Labels((photo.width, photo.height), [whole])
        frame = find_frame(labels, photo)
        objects = fit_objects(labels, photo, frame, partial(problems.warn, entry.label_file))
    except Unreadable as error:
        problems.error(entry.label_file, str(error))
        return None
    return _Reading(entry, photo, split or split_by_hash(photo.sha256), frame, objects)


def _unify_names(readings: list[_Reading], problems: Problems) -> None:
    spelling = choose_spellings(item.name for reading in readings for item in reading.objects)
    for reading in readings:
        for index, item in enumerate(reading.objects):
            if (name := spelling[item.name]) != item.name:
                reading.objects[index] = replace(item, name=name)
                problems.warn(
                    reading.entry.label_file,
                    f"has a class name changed to its commonest spelling ({item.name} to {name})",
                )


def _warn_of_unsure_frames(readings: list[_Reading], problems: Problems) -> None:
    """Nothing tells how an upside-down or square photo was labelled, but its neighbours hint."""
    if any(reading.frame == "stored" for reading in readings):
        for reading in readings:
            if reading.frame == "either" and reading.objects:
                problems.warn(
                    reading.entry.label_file,
                    "is read as labelled upright, though other turned photos here were labelled "
                    "as stored; look at its boxes",
                )
