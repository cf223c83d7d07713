"""Reads one XML file. Its numbers are not yet compared with the image."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lxml import etree

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.files import read_bytes
from shelfsight.data.formats.entry import Labels
from shelfsight.data.limits import MAX_BOXES_PER_IMAGE, MAX_TEXT_BYTES
from shelfsight.data.names import clean_name
from shelfsight.data.problems import Unreadable

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_FLAGS |= dict.fromkeys(("", "unspecified", "unknown", "none", "null"), False)

Children = dict[str, list[etree._Element]]


def read_labels(path: Path) -> Labels:
    root = _parse(path)
    if _tag(root) != "annotation":
        raise Unreadable(f"is no Pascal VOC annotation (it starts with <{_tag(root)}>)")
    elements = _by_tag(root.iter())
    if len(elements.get("bndbox", [])) > MAX_BOXES_PER_IMAGE:
        boxes = sum(_tag(box.getparent()) == "object" for box in elements["bndbox"])
        if boxes > MAX_BOXES_PER_IMAGE:
            raise Unreadable(f"has more than {MAX_BOXES_PER_IMAGE:,} boxes, the limit ({boxes:,})")
    for box in elements.get("bndbox", []):
        if not any(_tag(above) == "object" for above in box.iterancestors()):
            raise Unreadable(f"has a box outside any <object> (line {box.sourceline})")
    objects = [item for element in elements.get("object", []) for item in _read_object(element)]
    return Labels(_read_size(_by_tag(root)), objects)


def is_other_xml(path: Path) -> bool:
    """Whether this is well-formed XML of some other kind, such as a tool's settings."""
    with suppress(Unreadable):
        return _tag(_parse(path)) != "annotation"
    return False


def _parse(path: Path) -> etree._Element:
    content = read_bytes(path, MAX_TEXT_BYTES).lstrip()
    if not content:
        raise Unreadable("is an empty file")
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if "encoding" in error.msg.lower():
            raise Unreadable(
                "is not in the encoding that it declares, or UTF-8 if it declares none; "
                f"save it as UTF-8 ({error.msg})"
            ) from error
        raise Unreadable(f"is not well-formed XML ({error.msg})") from error
    for entity in root.iter(etree.Entity):
        raise Unreadable(f"uses an XML entity; write its text in its place ({entity.text})")
    return root


def _read_size(children: Children) -> tuple[float, float] | None:
    sides = _by_tag(side for size in children.get("size", []) for side in size)
    width, height = _number(_text(sides, "width")), _number(_text(sides, "height"))
    return (width, height) if width and height and min(width, height) >= 1 else None


def _read_object(element: etree._Element) -> list[LabelledObject]:
    """Only an object's own tags count: its parts and attributes have names and boxes too."""
    children, line = _by_tag(element), f"line {element.sourceline}"
    if set(children) <= {"object"} and not (element.text or "").strip() and not element.attrib:
        return []  # Some tools write an empty <object/> for a background photo.
    name = clean_name(_text(children, "name"))
    if not name:
        raise Unreadable(f"has an object with no name ({line})")
    if "bndbox" not in children:
        raise Unreadable(f"has an object with no <bndbox> ({name}, {line})")
    difficult = _flag(_text(children, "difficult"))
    if difficult is None:
        raise Unreadable(f"has a <difficult> that is neither 0 nor 1 ({name}, {line})")
    truncated = bool(_flag(_text(children, "truncated")))
    objects = []
    for box in children["bndbox"]:
        corners = _by_tag(box)
        xmin, ymin, xmax, ymax = (_coordinate(corners, tag, box.sourceline) for tag in _CORNERS)
        objects.append(LabelledObject(name, (xmin, ymin, xmax, ymax), difficult, truncated))
    return objects


def _coordinate(corners: Children, tag: str, line: int) -> float:
    if not (text := _text(corners, tag)):
        raise Unreadable(f"has a box that lacks a coordinate ({tag}, line {line})")
    if (number := _number(text)) is None:
        hint = "; write numbers with a decimal point and no comma" if "," in text else ""
        raise Unreadable(
            f"has a coordinate that is no finite number ({tag} is {text[:30]!r}, line {line}{hint})"
        )
    return number


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if "_" not in text and math.isfinite(number := float(text)):
            return number
    return None


def _flag(text: str) -> bool | None:
    number = _number(text)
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
