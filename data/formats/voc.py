"""Pascal VOC: an XML file for each photo."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from lxml import etree

from shelfsight.data.annotation import Box, LabelledObject
from shelfsight.data.formats import cvat
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder
from shelfsight.data.formats.pairing import pair
from shelfsight.data.formats.values import (
    ROTATED,
    box_around,
    class_name,
    number_or_none,
    rotated,
    stated_size,
)
from shelfsight.data.formats.xml_files import parse, root_tag
from shelfsight.data.problems import Unreadable

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_FLAGS |= dict.fromkeys(("", "unspecified", "unknown", "none", "null"), False)

Children = dict[str, list[etree._Element]]


def find_entries(folder: Folder) -> list[Entry]:
    root = folder.root
    xmls = [file for file in folder.with_suffix(".xml") if root_tag(root / file) != cvat.ROOT_TAG]
    entries, alone = pair(folder, xmls, lambda file: partial(read_labels, root / file))
    for file in alone:
        if is_other_xml(root / file):
            folder.problems.warn(file, "is ignored: it is no Pascal VOC annotation")
        else:
            folder.problems.error(file, "has no image of the same name")
    return entries


def read_labels(path: Path) -> Labels:
    root = parse(path)
    if _tag(root) != "annotation":
        raise Unreadable(f"is no Pascal VOC annotation (it starts with <{_tag(root)}>)")
    elements = _by_tag(root.iter())
    for box in elements.get("bndbox", []):
        if not any(_tag(above) == "object" for above in box.iterancestors()):
            raise Unreadable(f"has a box outside any <object> (line {box.sourceline})")
    labels = Labels(_read_size(_by_tag(root)), [])
    for element in elements.get("object", []):
        _read_object(element, labels)
    return labels


def is_other_xml(path: Path) -> bool:
    """Whether this is well-formed XML of some other kind, such as a tool's settings."""
    with suppress(Unreadable):
        return _tag(parse(path)) not in ("annotation", cvat.ROOT_TAG)
    return False


def _read_size(children: Children) -> tuple[float, float] | None:
    sides = _by_tag(side for size in children.get("size", []) for side in size)
    return stated_size(_text(sides, "width"), _text(sides, "height"))


def _read_object(element: etree._Element, labels: Labels) -> None:
    """Only an object's own tags count: its parts and attributes have names and boxes too."""
    children, line = _by_tag(element), f"line {element.sourceline}"
    if set(children) <= {"object"} and not (element.text or "").strip() and not element.attrib:
        return  # Some tools write an empty <object/> for a background photo.
    if _flag(_text(children, "deleted")):  # LabelMe keeps what was deleted.
        return
    name = class_name(_text(children, "name"), line)
    if not (shapes := list(_shapes(children))):
        raise Unreadable(f"has an object with no <bndbox> ({name}, {line})")
    difficult = _flag(_text(children, "difficult"))
    if difficult is None:
        raise Unreadable(f"has a <difficult> that is neither 0 nor 1 ({name}, {line})")
    truncated = bool(_flag(_text(children, "truncated")))
    for box, degrees in shapes:
        if degrees:
            box = rotated(box, degrees)
            labels.warnings.append(f"{ROTATED} ({name})")
        labels.objects.append(LabelledObject(name, box, difficult, truncated))


def _shapes(children: Children) -> Iterator[tuple[Box, float]]:
    """Each box, with the degrees by which it is turned about its centre."""
    kind = next((tag for tag in ("bndbox", "robndbox", "polygon") if tag in children), "")
    for shape in children.get(kind, []):
        values, line = _by_tag(shape), shape.sourceline
        if kind == "bndbox":
            xmin, ymin, xmax, ymax = (_coordinate(values, tag, line) for tag in _CORNERS)
            yield (xmin, ymin, xmax, ymax), _rotation(children)
        elif kind == "robndbox":
            x, y, w, h, angle = (
                _coordinate(values, t, line) for t in ("cx", "cy", "w", "h", "angle")
            )
            yield (x - w / 2, y - h / 2, x + w / 2, y + h / 2), math.degrees(angle)
        else:  # As <x1>, <y1> and so on, or as <pt> with <x> and <y>.
            xs, ys = ([e for e in shape.iter() if re.fullmatch(rf"{a}\d*", _tag(e))] for a in "xy")
            points = (leaf.text for point in zip(xs, ys, strict=True) for leaf in point)
            yield box_around(points, f"line {line}"), 0.0


def _rotation(children: Children) -> float:
    """CVAT keeps it among an object's attributes."""
    for attribute in (item for group in children.get("attributes", []) for item in group):
        tags = _by_tag(attribute)
        if _text(tags, "name") == "rotation":
            return number_or_none(_text(tags, "value")) or 0.0
    return 0.0


def _coordinate(corners: Children, tag: str, line: int) -> float:
    if not (text := _text(corners, tag)):
        raise Unreadable(f"has a box that lacks a coordinate ({tag}, line {line})")
    if (number := number_or_none(text)) is None:
        hint = "; write numbers with a decimal point and no comma" if "," in text else ""
        raise Unreadable(
            f"has a coordinate that is no finite number ({tag} is {text[:30]!r}, line {line}{hint})"
        )
    return number


def _flag(text: str) -> bool | None:
    number = number_or_none(text)
    return _FLAGS.get(text.lower()) if number is None else number > 0


def _text(children: Children, tag: str) -> str:
    """The text of a tag that may be missing, or repeated with the same text."""
    elements = children.get(tag, [])
    texts = {(element.text or "").strip() for element in elements} - {""}
    if len(texts) > 1:
        raise Unreadable(
            f"repeats a tag with different values (<{tag}>, line {elements[-1].sourceline})"
        )
    return texts.pop() if texts else ""


def _by_tag(elements: Iterable[etree._Element]) -> Children:
    found: Children = {}
    for element in elements:
        found.setdefault(_tag(element), []).append(element)
    return found


def _tag(element: etree._Element) -> str:
    return element.tag.rpartition("}")[2].lower()
