"""From a folder to a Dataset: pair the files, split them, read each pair, then judge the whole."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.progress import track

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject, Split
from shelfsight.data.voc.boxes import Frame, find_frame, fit_objects
from shelfsight.data.voc.class_names import choose_spellings
from shelfsight.data.voc.duplicates import find_near_duplicates
from shelfsight.data.voc.files import find_files
from shelfsight.data.voc.pairing import Pair, pair_files
from shelfsight.data.voc.photos import Photo, read_photo
from shelfsight.data.voc.problems import WHOLE_FOLDER, Problems, Unreadable
from shelfsight.data.voc.requirements import doubts, obstacles
from shelfsight.data.voc.split_lists import read_split_lists
from shelfsight.data.voc.splits import assign_splits, split_by_hash
from shelfsight.data.voc.xml_labels import read_labels
from shelfsight.support.errors import InputError
from shelfsight.support.terminal import err

_MOST_THREADS = 4  # Each may hold a decoded photo.


@dataclass(slots=True)
class _Reading:
    pair: Pair
    photo: Photo
    split: Split
    frame: Frame
    objects: list[LabelledObject]


def read_dataset(root: Path, show_progress: bool = False) -> Dataset:
    """Reads every label and decodes every image, and keeps no pixels. Writes nothing."""
    if not root.is_dir():
        raise InputError(f"{root} {'is not a folder' if root.exists() else 'does not exist'}.")
    problems = Problems()
    files = find_files(root, problems)
    pairs = pair_files(root, files, problems)
    splits = assign_splits(pairs, read_split_lists(root, files, pairs, problems), problems)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        found = threads.map(partial(_read_pair, root, problems), splits, splits.values())
        if show_progress and err.is_terminal:
            found = iter(track(found, "Reading", len(splits), console=err, transient=True))
        try:
            readings = sorted(filter(None, found), key=lambda reading: str(reading.pair.image))
        finally:
            threads.shutdown(cancel_futures=True)  # Ctrl-C need not wait for the rest.

    _unify_names(readings, problems)
    _warn_of_unsure_frames(readings, problems)
    _warn_of_leaks(readings, problems)
    images = tuple(
        LabelledImage(
            str(r.pair.image), r.split, r.photo.width, r.photo.height, (*r.objects,), r.photo.sha256
        )
        for r in readings
    )
    by_hash = None in splits.values()
    for message in (*obstacles(images, by_hash), *doubts(images)):
        problems.warn(WHOLE_FOLDER, message)
    in_order = sorted(set(problems), key=lambda p: (p.file, p.severity, p.message))
    return Dataset(root, images, tuple(in_order), by_hash)


def _read_pair(root: Path, problems: Problems, pair: Pair, split: Split | None) -> _Reading | None:
    try:
        photo = read_photo(root / pair.image)
    except Unreadable as error:
        problems.error(pair.image, str(error))
        photo = None
    try:
        labels = read_labels(root / pair.xml)  # Even so, for all errors to be listed at once.
        if photo is None:
            return None
        frame = find_frame(labels, photo)
        objects = fit_objects(labels, photo, frame, partial(problems.warn, pair.xml))
    except Unreadable as error:
        problems.error(pair.xml, str(error))
        return None
    return _Reading(pair, photo, split or split_by_hash(photo.sha256), frame, objects)


def _unify_names(readings: list[_Reading], problems: Problems) -> None:
    spelling = choose_spellings(item.name for reading in readings for item in reading.objects)
    for reading in readings:
        for index, item in enumerate(reading.objects):
            if (name := spelling[item.name]) != item.name:
                reading.objects[index] = replace(item, name=name)
                problems.warn(
                    reading.pair.xml,
                    f"has a class name changed to its commonest spelling ({item.name} to {name})",
                )


def _warn_of_unsure_frames(readings: list[_Reading], problems: Problems) -> None:
    """Nothing tells how an upside-down or square photo was labelled, but its neighbours hint."""
    if any(reading.frame == "stored" for reading in readings):
        for reading in readings:
            if reading.frame == "either" and reading.objects:
                problems.warn(
                    reading.pair.xml,
                    "is read as labelled upright, though other turned photos here were labelled "
                    "as stored; look at its boxes",
                )


def _warn_of_leaks(readings: list[_Reading], problems: Problems) -> None:
    train, scored = ([r for r in readings if r.split == split] for split in ("train", "eval"))
    by_content = {reading.photo.sha256: reading for reading in train}
    alike = find_near_duplicates(
        [r.photo.fingerprint for r in scored], [r.photo.fingerprint for r in train]
    )
    for index, reading in enumerate(scored):
        if copy := by_content.get(reading.photo.sha256):
            cause = "is in both splits, as a duplicate of a training image"
        elif index in alike:
            copy, cause = train[alike[index]], "is a near-duplicate of a training image"
        else:
            continue
        problems.warn(reading.pair.image, f"{cause}, which inflates mAP ({copy.pair.image})")
