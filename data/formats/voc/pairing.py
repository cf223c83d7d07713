"""Finds each XML file's image by the XML's own name. The `filename` tag is too often stale."""

import filecmp
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from os.path import commonprefix, realpath
from pathlib import Path

from shelfsight.data.files import File, folded, folder_split, folders_holding, location
from shelfsight.data.formats.entry import Entry
from shelfsight.data.formats.voc.xml_labels import is_other_xml, read_labels
from shelfsight.data.images import IMAGE_SUFFIXES
from shelfsight.data.problems import Problems, some


def find_entries(root: Path, files: list[File], problems: Problems) -> list[Entry]:
    xmls = [file for file in files if file.suffix.lower() == ".xml"]
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    candidates = _find_candidates(xmls, images, [file for file in files if not file.suffix])

    claims = defaultdict(list)
    for xml, found in candidates.items():
        if not found and is_other_xml(root / xml):
            problems.warn(xml, "is ignored: it is no Pascal VOC annotation")
        elif not found:
            problems.error(xml, "has no image of the same name")
        elif len(found) > 1 and len({realpath(root / image) for image in found}) > 1:
            problems.error(xml, f"fits several images; rename or remove one ({some(found)})")
        else:
            claims[found[0]].append(xml)

    entries = []
    for image, (xml, *others) in claims.items():
        if all(_same_content(root / xml, root / other) for other in others):
            split = folder_split(image) or folder_split(xml)
            entries.append(Entry(xml, image, partial(read_labels, root / xml), split))
        else:
            problems.error(image, f"has several XML files that differ ({some([xml, *others])})")
    for image in set(images).difference(*candidates.values()):
        problems.warn(image, "is left out: it has no XML file")
    return entries


def _find_candidates(
    xmls: list[File], images: list[File], without_suffix: list[File]
) -> dict[File, list[File]]:
    """Images of the same name in the matching folder, or else in a folder that goes with it."""
    by_name, by_location = defaultdict(list), defaultdict(list)
    for image in images + without_suffix:
        for name in {folded(image.stem), folded(image.name)}:  # `a.xml` or `a.jpg.xml`.
            by_name[name].append(image)
            by_location[location(image), name].append(image)
    near = {xml: _best_spelled(xml, by_location[location(xml), folded(xml.stem)]) for xml in xmls}

    taken = {image for found in near.values() for image in found}
    distance = _folder_distance(xmls, images)
    for xml in xmls:
        if not near[xml]:
            free = {i: distance(xml, i) for i in by_name[folded(xml.stem)] if i not in taken}
            least = min(filter(None, free.values()), default=0)
            near[xml] = _best_spelled(xml, [image for image in free if free[image] == least])
    return near


def _best_spelled(xml: File, images: list[File]) -> list[File]:
    images = [image for image in images if image.suffix] or images
    return [image for image in images if xml.stem in (image.stem, image.name)] or images


def _folder_distance(xmls: list[File], images: list[File]) -> Callable[[File, File], int | None]:
    """1 where an XML's and an image's folders go together, 2 where they may, None where not."""
    with_xml, with_images = folders_holding(xmls), folders_holding(images)
    image_locations = set(map(location, images))

    def distance(xml: File, image: File) -> int | None:
        if len({folder_split(xml), folder_split(image)} - {None}) > 1:
            return None
        if _nested(location(xml), location(image)):
            return 1
        # Sibling folders of any name, where one holds only labels and the other only photos.
        depth = len(commonprefix([xml.parts, image.parts])) + 1
        if File(*xml.parts[:depth]) in with_images or File(*image.parts[:depth]) in with_xml:
            return None
        if _nested(xml.parts[depth:-1], image.parts[depth:-1]):
            return 1
        # If the XML's own sub-folder is there among the images, then its image is missing.
        return None if location(xml) in image_locations else 2

    return distance


def _nested(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return all(a == b for a, b in zip(one, other, strict=False))


def _same_content(one: Path, other: Path) -> bool:
    try:
        return filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False
