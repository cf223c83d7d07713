"""Boxes and their labels, drawn on a picture."""

import base64
import colorsys
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from PIL import Image, ImageDraw

from shelfsight.data.annotation import Box, Detection, LabelledObject
from shelfsight.support.fonts import text_mask

CROWD = 30  # Boxes in a picture.
_LONGEST_NAME, _LEAST_TEXT = 40, 12
_COLOUR_SEED = 16363  # Spreads the sample's eight classes around the colour wheel.


def class_colour(name: str) -> tuple[int, int, int]:
    """A bright colour that follows from the name alone, so that it is the same in every picture."""
    number = zlib.crc32(name.encode(errors="replace"), _COLOUR_SEED)
    red, green, blue = colorsys.hsv_to_rgb(number % 359 / 359, 0.55 + number % 3 * 0.15, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def draw_boxes(image: Image.Image, items: Sequence[Detection | LabelledObject]) -> Image.Image:
    """A copy with each item's box, name and score. Boxes are in the image's pixels.

    No label covers another. In a crowd, each is cut to the width of its own box.
    """
    drawn, longest = image.convert("RGB"), max(image.size)
    draw, crowded = ImageDraw.Draw(drawn), len(items) > CROWD
    size = longest // 38
    if crowded:
        size = min(size, round(median(item.box[2] - item.box[0] for item in items) / 6))
    size = max(size, _LEAST_TEXT)
    for item in items:
        x0, y0, x1, y1 = item.box
        corners = (x0, y0, max(x0, x1 - 1), max(y0, y1 - 1))
        draw.rectangle(corners, outline=class_colour(item.name), width=max(2, size // 6))

    taken: list[Box] = []
    for item in items:  # The first scores highest, and chooses first.
        width = item.box[2] - item.box[0] if crowded else image.width
        masks = (text_mask(texts, size) for texts in _labels(item))
        if not (mask := next((mask for mask in masks if mask.width <= width), None)):
            continue
        places = _places(item.box, mask.size, image.size, crowded)
        if place := next((p for p in places if not any(_meet(p, t) for t in taken)), None):
            taken.append(place)
            colour = class_colour(item.name)
            drawn.paste(colour, place)
            is_dark = 0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2] < 125
            drawn.paste("white" if is_dark else "black", place[:2], mask)
    return drawn


def cut_out(
    photo: Image.Image, box: Box, side: int, margin: float = 0.05
) -> tuple[Image.Image, Callable[[Box], Box]]:
    """A box's part of the photo, `side` pixels long, and what moves a box of the photo into it."""
    room = margin * max(box[2] - box[0], box[3] - box[1])
    left, top = max(box[0] - room, 0), max(box[1] - room, 0)
    right, bottom = min(box[2] + room, photo.width), min(box[3] + room, photo.height)
    scale = side / max(right - left, bottom - top)

    def moved(other: Box) -> Box:
        x0, y0, x1, y1 = (
            (c - start) * scale for c, start in zip(other, (left, top) * 2, strict=True)
        )
        return x0, y0, x1, y1

    size = max(round((right - left) * scale), 1), max(round((bottom - top) * scale), 1)
    return photo.resize(size, box=(left, top, right, bottom)), moved


def placed(box: Box, width: int, height: int) -> str:
    """CSS that lays a box over its photo, at whatever size that is shown."""
    left, top = box[0] / width, box[1] / height
    sides = f"width:{box[2] / width - left:.2%};height:{box[3] / height - top:.2%}"
    return f"left:{left:.2%};top:{top:.2%};{sides}"


def data_uri(image: Image.Image) -> str:
    """The picture as a JPEG that an HTML page can hold."""
    encoded = io.BytesIO()
    image.convert("RGB").save(encoded, "JPEG", quality=85, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _labels(item: Detection | LabelledObject) -> Iterator[tuple[str, ...]]:
    """From the fullest to the shortest."""
    name = item.name if len(item.name) <= _LONGEST_NAME else f"{item.name[:_LONGEST_NAME]}…"
    if isinstance(item, Detection):
        yield name, f" {item.score:.2f}"
    elif item.difficult:
        yield name, " (difficult)"
    yield (name,)
    for length in range(len(name) - 2, 1, -1):
        yield (f"{name[:length]}…",)


def _places(
    box: Box, label: tuple[int, int], image: tuple[int, int], crowded: bool
) -> Iterator[tuple[int, int, int, int]]:
    """Above the box, inside at its top and bottom, and below. A crowd has no room outside."""
    (width, height), top, bottom = label, round(box[1]), round(box[3])
    left = max(0, min(round(box[0]), image[0] - width))
    inside = (top, bottom - height)
    for y in inside if crowded else (top - height, *inside, bottom):
        y = max(0, min(y, image[1] - height))
        yield left, y, left + width, y + height


def _meet(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
