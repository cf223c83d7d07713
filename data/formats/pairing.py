"""Finds each label file's image by the file's own name. A name inside it is too often stale."""

import filecmp
from collections import defaultdict
from collections.abc import Callable
from os.path import commonprefix, realpath
from pathlib import Path

from shelfsight.data.files import File, folded, folder_split, folders_holding, location
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder
from shelfsight.data.problems import some


def pair(
    folder: Folder, label_files: list[File], reader_of: Callable[[File], Callable[[], Labels]]
) -> tuple[list[Entry], list[File]]:
    """Also gives the label files that have no image."""
    if not label_files:
        return [], []
    root, problems = folder.root, folder.problems
    candidates = _find_candidates(label_files, folder.photos, folder.with_suffix(""))
    claims = defaultdict(list)
    for file, found in candidates.items():
        folder.claimed.update(found)
        if len(found) > 1 and len({realpath(root / image) for image in found}) > 1:
            problems.error(file, f"fits several images; rename or remove one ({some(found)})")
        elif found:
            claims[found[0]].append(file)

    entries = []
    for image, (file, *others) in claims.items():
        if all(_same_content(root / file, root / other) for other in others):
            split = folder_split(image) or folder_split(file)
            entries.append(Entry(file, image, reader_of(file), split))
        else:
            problems.error(image, f"has several label files that differ ({some([file, *others])})")
    return entries, [file for file, found in candidates.items() if not found]


def _find_candidates(
    label_files: list[File], images: list[File], without_suffix: list[File]
) -> dict[File, list[File]]:
    """Images of the same name in the matching folder, or else in a folder that goes with it."""
    by_name, by_location = defaultdict(list), defaultdict(list)
    for image in images + without_suffix:
        for name in {folded(image.stem), folded(image.name)}:  # `a.xml` or `a.jpg.xml`.
            by_name[name].append(image)
            by_location[location(image), name].append(image)
    near = {
        labels: _best_spelled(labels, by_location[location(labels), folded(labels.stem)])
        for labels in label_files
    }

    taken = {image for found in near.values() for image in found}
    distance = _folder_distance(label_files, images)
    for labels in label_files:
        if not near[labels]:
            free = {i: distance(labels, i) for i in by_name[folded(labels.stem)] if i not in taken}
            least = min(filter(None, free.values()), default=0)
            near[labels] = _best_spelled(labels, [image for image in free if free[image] == least])
    return near


def _best_spelled(labels: File, images: list[File]) -> list[File]:
    images = [image for image in images if image.suffix] or images
    return [image for image in images if labels.stem in (image.stem, image.name)] or images


def _folder_distance(
    label_files: list[File], images: list[File]
) -> Callable[[File, File], int | None]:
    """1 where the two files' folders go together, 2 where they may, and None where not."""
    with_labels, with_images = folders_holding(label_files), folders_holding(images)
    image_locations = set(map(location, images))

    def distance(labels: File, image: File) -> int | None:
        if len({folder_split(labels), folder_split(image)} - {None}) > 1:
            return None
        if _nested(location(labels), location(image)):
            return 1
        # Sibling folders of any name, where one holds only labels and the other only photos.
        depth = len(commonprefix([labels.parts, image.parts])) + 1
        if File(*labels.parts[:depth]) in with_images or File(*image.parts[:depth]) in with_labels:
            return None
        if _nested(labels.parts[depth:-1], image.parts[depth:-1]):
            return 1
        # If the label file's own sub-folder is there among the images, then its image is missing.
        return None if location(labels) in image_locations else 2

    return distance


def _nested(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return all(a == b for a, b in zip(one, other, strict=False))


def _same_content(one: Path, other: Path) -> bool:
    try:
        return filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False
