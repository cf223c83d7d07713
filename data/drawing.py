"""Boxes and their labels, drawn on a picture."""

import base64
import colorsys
import io
import zlib
from collections.abc import Sequence

from PIL import Image, ImageDraw

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.support.fonts import text_mask

_LONGEST_NAME = 40
_COLOUR_SEED = 16363  # Spreads the sample's eight classes around the colour wheel.


def class_colour(name: str) -> tuple[int, int, int]:
    """A bright colour that follows from the name alone, so that it is the same in every picture."""
    number = zlib.crc32(name.encode(errors="replace"), _COLOUR_SEED)
    red, green, blue = colorsys.hsv_to_rgb(number % 359 / 359, 0.55 + number % 3 * 0.15, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def draw_boxes(image: Image.Image, items: Sequence[Detection | LabelledObject]) -> Image.Image:
    """A copy with each item's box, name and score. Boxes are in the image's pixels."""
    drawn = image.convert("RGB")
    draw = ImageDraw.Draw(drawn)
    line, text_size = max(2, max(image.size) // 240), max(12, max(image.size) // 38)
    for item in items:
        x0, y0, x1, y1 = item.box
        corners = (x0, y0, max(x0, x1 - 1), max(y0, y1 - 1))
        draw.rectangle(corners, outline=class_colour(item.name), width=line)
    for item in reversed(items):  # The first, which scores highest, ends on top.
        mask, colour = text_mask(_label(item), text_size), class_colour(item.name)
        left = max(0, min(round(item.box[0]), image.width - mask.width))
        top = max(0, round(item.box[1]) - mask.height)
        drawn.paste(colour, (left, top, left + mask.width, top + mask.height))
        is_dark = 0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2] < 125
        drawn.paste("white" if is_dark else "black", (left, top), mask)
    return drawn


def data_uri(image: Image.Image) -> str:
    """The picture as a JPEG that an HTML page can hold."""
    encoded = io.BytesIO()
    image.convert("RGB").save(encoded, "JPEG", quality=85, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _label(item: Detection | LabelledObject) -> tuple[str, str]:
    name = item.name if len(item.name) <= _LONGEST_NAME else f"{item.name[:_LONGEST_NAME]}…"
    if isinstance(item, Detection):
        return name, f" {item.score:.2f}"
    return name, " (difficult)" if item.difficult else ""
