"""Carries a label file's boxes into the pixels of the upright image."""

from collections.abc import Callable
from dataclasses import replace

from shelfsight.data.annotation import Box, LabelledObject
from shelfsight.data.files import folded
from shelfsight.data.formats.entry import Labels
from shelfsight.data.limits import MAX_BOXES_PER_IMAGE
from shelfsight.data.problems import Unreadable
from shelfsight.data.reading.frames import Frame, show
from shelfsight.data.reading.photos import ImageFacts

_UNNOTICED = 1.5  # Pixels. Roboflow's boxes end one past the edge.
_MOST_FRACTION = 2


def in_pixels(labels: Labels, photo: ImageFacts) -> Labels:
    """Also refuses what is plainly in the wrong unit."""
    if len(labels.objects) > MAX_BOXES_PER_IMAGE:
        count = len(labels.objects)
        raise Unreadable(f"has more than {MAX_BOXES_PER_IMAGE:,} boxes, the limit ({count:,})")
    if labels.whole_photo:
        return Labels(photo.size, [LabelledObject(labels.whole_photo, (0, 0, *photo.size))])
    corners = [corner for item in labels.objects for corner in item.box]
    is_small = max(corners, default=0) <= _MOST_FRACTION
    if not labels.in_fractions:
        if is_small and any(corner % 1 for corner in corners):
            raise Unreadable("has coordinates from 0 to 1, but its format counts pixels")
        return labels
    if not is_small:
        raise Unreadable("has coordinates far outside the image; its format does not count pixels")

    def scaled(item: LabelledObject) -> LabelledObject:
        x0, y0, x1, y1 = (
            round(c * side, 3) for c, side in zip(item.box, photo.size * 2, strict=True)
        )
        return replace(item, box=(x0, y0, x1, y1))

    return replace(
        labels, size=photo.size, objects=[*map(scaled, labels.objects)], in_fractions=False
    )


def fit_objects(
    labels: Labels, photo: ImageFacts, frame: Frame, warn: Callable[[str], None]
) -> list[LabelledObject]:
    for warning in labels.warnings:
        warn(warning)
    width, height = size = photo.stored_size if frame == "stored" else (photo.width, photo.height)
    stated = labels.size or size
    if labels.objects and stated != size:
        warn(f"has boxes scaled from another size of the image ({show(stated)} to {show(size)})")
    if labels.objects and frame == "stored":
        warn("has boxes turned upright with the photo, which was labelled as stored")

    fitted, seen = [], set()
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
        if (key := (folded(item.name), *(round(corner, 1) for corner in inside))) in seen:
            warn(f"has a box left out, which repeats another ({_describe(item)})")
            continue
        seen.add(key)
        if box != item.box:
            warn(f"has a box with swapped corners, now in order ({_describe(item)})")
        if max(-x0, -y0, x1 - width, y1 - height) > _UNNOTICED:
            warn(f"has a box clipped to the image ({_describe(item)})")
        fitted.append(replace(item, box=_turned(inside, photo) if frame == "stored" else inside))
    return fitted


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


def _describe(item: LabelledObject) -> str:
    return f"{item.name} at {', '.join(f'{corner:g}' for corner in item.box)}"
