"""CVAT for images: one XML file, with an `image` for each photo."""

from functools import partial

from lxml import etree

from shelfsight.data.annotation import Box, LabelledObject
from shelfsight.data.files import split_named
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder, Listed
from shelfsight.data.formats.values import (
    ROTATED,
    box_around,
    class_name,
    left_out,
    number,
    rotated,
    stated_size,
)
from shelfsight.data.formats.xml_files import parse, root_tag
from shelfsight.data.limits import MAX_LABELS_BYTES
from shelfsight.data.problems import Unreadable

ROOT_TAG = "annotations"


def find_entries(folder: Folder) -> list[Entry]:
    entries = []
    for file in folder.with_suffix(".xml"):
        if root_tag(folder.root / file) != ROOT_TAG:
            continue
        with folder.problems.reading(file):
            root = parse(folder.root / file, MAX_LABELS_BYTES)
            if root.find("track") is not None:
                raise Unreadable('holds the tracks of a video; export "CVAT for images" instead')
            entries += folder.entries_of(file, map(_listed, root.iterfind("image")))
    return entries


def _listed(image: etree._Element) -> Listed:
    name, subset = image.get("name", ""), image.get("subset", "")
    return Listed((f"{subset}/{name}".lstrip("/"),), partial(_labels, image), split_named(subset))


def _labels(image: etree._Element) -> Labels:
    labels = Labels(stated_size(image.get("width"), image.get("height")), [])
    for shape in image:
        if shape.tag == "tag":
            continue
        where = f"line {shape.sourceline}"
        name = class_name(shape.get("label"), where)
        if not (box := _box(shape, where)):
            labels.warnings.append(left_out(shape.tag, name))
            continue
        if turn := number(shape.get("rotation", 0), where):
            box = rotated(box, turn)
            labels.warnings.append(f"{ROTATED} ({name})")
        flags = {item.get("name") for item in shape if (item.text or "").strip() in ("true", "1")}
        labels.objects.append(LabelledObject(name, box, "difficult" in flags, "truncated" in flags))
    return labels


def _box(shape: etree._Element, where: str) -> Box | None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key), where) for key in keys]

    match shape.tag:
        case "box":
            x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
            return x0, y0, x1, y1
        case "polygon":
            return box_around(shape.get("points", "").replace(";", ",").split(","), where)
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return x - across, y - down, x + across, y + down
        case "mask":
            x, y, width, height = numbers("left", "top", "width", "height")
            return x, y, x + width, y + height
    return None
