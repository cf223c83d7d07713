"""Carries a label file's boxes into the pixels of the upright image."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from shelfsight.data.annotation import Box, LabelledObject
from shelfsight.data.formats.entry import Labels
from shelfsight.data.problems import Unreadable
from shelfsight.data.reading.photos import ImageFacts

Size = tuple[float, float]
Frame = Literal["upright", "stored", "either"]
"""How the photo lay when it was labelled. Some tools ignore a photo's orientation."""

_OVERSHOOT = 1.1  # A box may be drawn this far past the edge and still fit the picture.


def find_frame(labels: Labels, photo: ImageFacts) -> Frame:
    upright, stored = (photo.width, photo.height), photo.stored_size
    if labels.size is None:
        fits_upright, fits_stored = _holds(upright, labels), _holds(stored, labels)
    else:
        fits_upright, fits_stored = (_same_shape(labels.size, s) for s in (upright, stored))
        if labels.size in (upright, stored):  # Tells them apart in a nearly square photo too.
            fits_upright, fits_stored = labels.size == upright, labels.size == stored
        if not fits_upright and not fits_stored:
            raise Unreadable(
                "states the size of another picture "
                f"({_show(labels.size)}, but the image is {_show(upright)})"
            )
        if not fits_upright and not _holds(labels.size, labels) and _holds(upright, labels):
            raise Unreadable(
                "states the size of the photo as stored, but its boxes only fit it upright "
                f"({_show(labels.size)}, but upright it is {_show(upright)})"
            )
    if photo.orientation == 1 or (fits_upright and not fits_stored):
        return "upright"
    return "stored" if fits_stored and not fits_upright else "either"


def fit_objects(
    labels: Labels, photo: ImageFacts, frame: Frame, warn: Callable[[str], None]
) -> list[LabelledObject]:
    _refuse_fractions(labels)
    width, height = size = photo.stored_size if frame == "stored" else (photo.width, photo.height)
    stated = labels.size or size
    if labels.objects and stated != size:
        warn(f"has boxes scaled from another size of the image ({_show(stated)} to {_show(size)})")
    if labels.objects and frame == "stored":
        warn("has boxes turned upright with the photo, which was labelled as stored")

    fitted = []
    for item in labels.objects:
        x0, y0, x1, y1 = box = _ordered(item.box)
        if stated != size:
            x0, x1 = x0 * width / stated[0], x1 * width / stated[0]
            y0, y1 = y0 * height / stated[1], y1 * height / stated[1]
        inside = (max(0.0, x0), max(0.0, y0), min(x1, float(width)), min(y1, float(height)))
        # Narrower boxes have no width left in the records' 32-bit fractions.
        if inside[2] - inside[0] < width * 1e-6 or inside[3] - inside[1] < height * 1e-6:
            warn(f"has a box left out, with no area inside the image ({_describe(item)})")
            continue
        if box != item.box:
            warn(f"has a box with swapped corners, now in order ({_describe(item)})")
        if inside != (x0, y0, x1, y1):
            warn(f"has a box clipped to the image ({_describe(item)})")
        fitted.append(replace(item, box=_turned(inside, photo) if frame == "stored" else inside))
    return fitted


def _refuse_fractions(labels: Labels) -> None:
    corners = [corner for item in labels.objects for corner in item.box]
    if any(0 < corner < 1 for corner in corners) and max(corners) <= 1:
        raise Unreadable("has coordinates from 0 to 1, but Pascal VOC counts pixels")


def _turned(box: Box, photo: ImageFacts) -> Box:
    x0, y0, x1, y1 = box
    if photo.orientation >= 5:
        x0, y0, x1, y1 = y0, x0, y1, x1
    if photo.orientation in (2, 3, 6, 7):
        x0, x1 = photo.width - x1, photo.width - x0
    if photo.orientation in (3, 4, 7, 8):
        y0, y1 = photo.height - y1, photo.height - y0
    return x0, y0, x1, y1


def _ordered(box: Box) -> Box:
    x0, y0, x1, y1 = box
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _holds(size: Size, labels: Labels) -> bool:
    corners = (_ordered(item.box)[2:] for item in labels.objects)
    return all(x <= size[0] * _OVERSHOOT and y <= size[1] * _OVERSHOOT for x, y in corners)


def _same_shape(one: Size, other: Size) -> bool:
    """Whether the smaller is a scaled copy of the larger, give or take a rounded pixel."""
    small, large = sorted((one, other), key=max)
    long, short = (0, 1) if large[0] >= large[1] else (1, 0)
    expected = large[short] * small[long] / large[long]
    return abs(expected - small[short]) <= min(1.5, expected / 20)


def _describe(item: LabelledObject) -> str:
    return f"{item.name} at {', '.join(f'{corner:g}' for corner in item.box)}"


def _show(size: Size) -> str:
    return f"{size[0]:g}x{size[1]:g}"
