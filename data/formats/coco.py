"""COCO: one JSON file with `images`, `annotations` and `categories`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder, Listed
from shelfsight.data.formats.values import (
    ROTATED,
    box_around,
    class_name,
    number,
    rotated,
    stated_size,
)
from shelfsight.data.problems import Unreadable, malformed_as_unreadable, some


def find_entries(folder: Folder) -> list[Entry]:
    entries = []
    for file, document in folder.documents.items():
        is_coco = isinstance(document, dict) and {"images", "annotations", "categories"} <= {
            *document
        }
        # COCO's own download holds the same photos again, with only their people.
        if is_coco and (file == folder.chosen or not file.name.startswith("person_keypoints")):
            with folder.problems.reading(file), malformed_as_unreadable():
                entries += folder.entries_of(file, _photos(document))
    return entries


def _photos(document: dict[str, Any]) -> Iterator[Listed]:
    names = {_id(category["id"]): category["name"] for category in document["categories"]}
    images = {_id(image["id"]): image for image in document["images"]}
    if len(images) < len(document["images"]) or len(names) < len(document["categories"]):
        raise Unreadable("gives two images, or two categories, the same id")
    by_image = defaultdict(list)
    for annotation in document["annotations"]:
        by_image[_id(annotation["image_id"])].append(annotation)
    if by_image and by_image.keys().isdisjoint(images):
        raise Unreadable(f"has annotations only of images that it lacks ({some([*by_image])})")
    for key, image in images.items():
        file = image["file_name"] if "file_name" in image else image["coco_url"]
        yield Listed((str(file),), partial(_labels, image, by_image[key], names))


def _id(value: Any) -> str:
    return str(value).removesuffix(".0")


def _labels(image: dict[str, Any], annotations: list[Any], names: dict[str, Any]) -> Labels:
    labels = Labels(stated_size(image.get("width"), image.get("height")), [])
    for annotation in annotations:
        where, category = f"annotation {annotation.get('id')}", _id(annotation["category_id"])
        if category not in names:
            raise Unreadable(f"has a box of a category that is not listed ({category}, {where})")
        name = class_name(names[category], where)
        if annotation.get("bbox") or not annotation.get("segmentation"):
            x, y, width, height = (number(value, where) for value in annotation["bbox"])
            box = (x, y, x + width, y + height)
        else:
            box = box_around(
                (value for part in annotation["segmentation"] for value in part), where
            )
        attributes = annotation.get("attributes")  # CVAT's.
        if isinstance(attributes, dict) and (turn := number(attributes.get("rotation", 0), where)):
            box = rotated(box, turn)
            labels.warnings.append(f"{ROTATED} ({name})")
        ignored = any(annotation.get(key) in (1, "1") for key in ("iscrowd", "ignore"))
        labels.objects.append(LabelledObject(name, box, difficult=ignored))
    return labels
