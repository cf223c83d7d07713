"""Reads one data set: finds its entries, splits them, and fits each one's boxes to its photo."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject, Split
from shelfsight.data.files import File
from shelfsight.data.formats import CLASS_FOLDERS, find_entries
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder
from shelfsight.data.images import IS_VIDEO, VIDEO_SUFFIXES
from shelfsight.data.problems import Problems, Unreadable, malformed_as_unreadable
from shelfsight.data.reading.agreement import agree
from shelfsight.data.reading.boxes import fit_objects, in_pixels
from shelfsight.data.reading.class_names import choose_spellings
from shelfsight.data.reading.frames import Frame, find_frame, stale_sizes, without_stale_size
from shelfsight.data.reading.photos import ImageFacts, read_photo
from shelfsight.data.splits.assignment import assign_splits, split_by_hash, with_every_class_trained
from shelfsight.data.splits.lists import read_split_lists
from shelfsight.support.progress import with_progress

_MOST_THREADS = 4  # Each may hold a decoded photo.


@dataclass(slots=True)
class _Reading:
    """What one label file says of one photo."""

    entry: Entry
    photo: ImageFacts
    labels: Labels
    frame: Frame = "either"
    objects: list[LabelledObject] | None = None  # None if the labels don't fit the photo.


def read_one_set(folder: Folder, show_progress: bool) -> Dataset:
    problems, by_format = folder.problems, find_entries(folder)
    by_image: dict[File, list[Entry]] = defaultdict(list)
    for entry in (entry for entries in by_format.values() for entry in entries):
        by_image[entry.image].append(entry)
    _warn_of_other_files(folder, by_image)
    entries = [_leading(of_image) for of_image in by_image.values()]
    lists = read_split_lists(folder.root, folder.files, entries, problems)
    splits = {e.image: split for e, split in assign_splits(entries, lists, problems).items()}

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        found = threads.map(partial(_read, folder.root, problems), map(by_image.get, splits))
        if show_progress:
            found = iter(with_progress(found, "Reading", len(splits)))
        try:
            groups = sorted(filter(None, found), key=lambda group: str(group[0].entry.image))
        finally:
            threads.shutdown(cancel_futures=True)  # Ctrl-C need not wait for the rest.
    _fit_boxes([reading for group in groups for reading in group], problems)
    formats = {entry: name for name, of_format in by_format.items() for entry in of_format}
    readings = [group[0] for group in groups if _all_agree(group, formats, problems)]
    _unify_names(readings, problems)

    images = tuple(_image(reading, splits[reading.entry.image]) for reading in readings)
    by_hash, whole_photos = None in splits.values(), CLASS_FOLDERS in by_format
    if whole_photos and by_hash:
        images = with_every_class_trained(images)
    return Dataset(
        folder.root, images, tuple(problems), by_hash, whole_photos, ", ".join(by_format)
    )


def _warn_of_other_files(folder: Folder, labelled: dict[File, list[Entry]]) -> None:
    if not folder.chosen:  # One label file is often meant for a part of the photos.
        for photo in set(folder.photos) - folder.claimed - labelled.keys():
            folder.problems.warn(photo, "is left out: it has no labels")
    for video in folder.with_suffix(*VIDEO_SUFFIXES):
        folder.problems.warn(video, IS_VIDEO)


def _leading(entries: list[Entry]) -> Entry:
    """A photo that the lists of both splits hold must not train."""
    shared = [entry for entry in entries if entry.shares_file and entries[0].shares_file]
    return next((entry for entry in shared if entry.folder_split in ("val", "test")), entries[0])


@contextmanager
def _reported(problems: Problems, entry: Entry) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        problems.error(entry.subject, entry.located(str(error)))


def _read(root: Path, problems: Problems, entries: list[Entry] | None) -> list[_Reading]:
    """Nothing, if any of a photo's files has an error."""
    assert entries
    try:
        photo = read_photo(root / entries[0].image)
    except Unreadable as error:
        problems.error(entries[0].image, str(error))
        photo = None
    readings = []
    for entry in entries:
        with _reported(problems, entry), malformed_as_unreadable():
            labels = entry.read_labels()  # Even with no photo, for all errors to be listed at once.
            if photo:
                readings.append(_Reading(entry, photo, in_pixels(labels, photo)))
    return readings if len(readings) == len(entries) else []


def _fit_boxes(readings: list[_Reading], problems: Problems) -> None:
    stale, framed = stale_sizes([(reading.labels, reading.photo) for reading in readings]), []
    for reading in readings:
        with _reported(problems, reading.entry):
            reading.labels = without_stale_size(reading.labels, reading.photo, stale)
            reading.frame = find_frame(reading.labels, reading.photo)
            framed.append(reading)
    # Nothing tells how an upside-down or square photo was labelled, but the other turned ones do.
    habits = {reading.frame for reading in framed if reading.photo.orientation != 1} - {"either"}
    for reading in framed:
        entry, frame = reading.entry, reading.frame

        def warn(message: str, entry: Entry = entry) -> None:
            problems.warn(entry.subject, entry.located(message))

        if frame == "either" and habits == {"stored"}:
            frame = "stored"
        elif frame == "either" and "stored" in habits and reading.labels.objects:
            warn(
                "is read as labelled upright, though some turned photos here were labelled "
                "as stored; look at its boxes"
            )
        reading.objects = fit_objects(reading.labels, reading.photo, frame, warn)


def _all_agree(readings: list[_Reading], formats: dict[Entry, str], problems: Problems) -> bool:
    first, *others = readings
    if any(reading.objects is None for reading in readings):
        return False
    for other in others:
        if not agree(first.objects or [], other.objects or []):
            both = " and ".join(
                f"{formats[r.entry]} in {r.entry.label_file}" for r in (first, other)
            )
            problems.error(first.entry.image, f"has labels that disagree; remove one kind ({both})")
            return False
    return True


def _unify_names(readings: list[_Reading], problems: Problems) -> None:
    spelling = choose_spellings(item.name for reading in readings for item in reading.objects or ())
    for reading in readings:
        objects = reading.objects or []
        for index, item in enumerate(objects):
            if (name := spelling[item.name]) != item.name:
                objects[index] = replace(item, name=name)
                problems.warn(
                    reading.entry.subject,
                    f"has a class name changed to its commonest spelling ({item.name} to {name})",
                )


def _image(reading: _Reading, split: Split | None) -> LabelledImage:
    photo, objects = reading.photo, tuple(reading.objects or ())
    split = split or split_by_hash(photo.sha256)
    file = str(reading.entry.image)
    return LabelledImage(file, split, *photo.size, objects, photo.sha256, photo.fingerprint)
