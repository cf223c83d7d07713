"""The numbers, names and shapes that label files hold."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from shelfsight.data.annotation import Box
from shelfsight.data.names import clean_name
from shelfsight.data.problems import Unreadable

ROTATED = "has a rotated box, read as the upright box around it"


def number_or_none(value: Any) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        if "_" not in str(value) and math.isfinite(found := float(value)):
            return found
    return None


def number(value: Any, where: str) -> float:
    if (found := number_or_none(value)) is None:
        shown = str("" if value is None else value)[:30]
        raise Unreadable(f"has a coordinate that is no finite number ({shown!r}, {where})")
    return found


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    x, y = number_or_none(width), number_or_none(height)
    return (x, y) if x and y and min(x, y) >= 1 else None


def class_name(value: Any, where: str) -> str:
    text = "" if value is None else str(value)
    if not (name := clean_name(text.encode(errors="replace").decode())):
        raise Unreadable(f"has an object with no name ({where})")
    return name


def box_around(coordinates: Iterable[Any], where: str) -> Box:
    """Of x, y, x, y and so on."""
    flat = [number(value, where) for value in coordinates]
    if len(flat) < 4 or len(flat) % 2:
        raise Unreadable(f"has a shape that lacks a coordinate ({where})")
    return min(flat[::2]), min(flat[1::2]), max(flat[::2]), max(flat[1::2])


def rotated(box: Sequence[float], degrees: float, about: Sequence[float] | None = None) -> Box:
    """The upright box around one that is turned clockwise, about its centre by default."""
    x0, y0, x1, y1 = box
    cx, cy = about or ((x0 + x1) / 2, (y0 + y1) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [(x - cx, y - cy) for x in (x0, x1) for y in (y0, y1)]
    turned = [(cx + x * cos - y * sin, cy + x * sin + y * cos) for x, y in corners]
    return box_around((round(value, 6) for point in turned for value in point), "a rotated box")


def left_out(kind: object, name: str) -> str:
    return f"has a shape left out, which is no box or outline ({kind} of {name})"
