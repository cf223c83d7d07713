"""What an image will take to decode, known from its header."""

import struct
from dataclasses import dataclass

from shelfsight.data.images import jpeg_segments
from shelfsight.data.limits import MAX_PIXELS
from shelfsight.serving.server.refusal import invalid

JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # The markers that give the size.
MAX_SEGMENTS = 2000


@dataclass(frozen=True)
class ImageCost:
    pixels: int
    memory: int  # Counted in pixels, each of which takes up to 11 bytes while it is decoded.


def image_cost(content: bytes, input_size: int | None) -> ImageCost:
    width, height = _size(content)
    if width * height > MAX_PIXELS:
        raise invalid(f"The image has more than {MAX_PIXELS:,} pixels.")
    # Resizing keeps copies of `input_size` rows as floats, and decoding keeps copies of the file.
    rows = max(height, 3 * (input_size or 0))
    return ImageCost(width * height, width * rows + len(content) // 2)


def _size(content: bytes) -> tuple[int, int]:
    """Zero for a file that the model will refuse, and the largest size where it is hidden."""
    unknown = (1, MAX_PIXELS)
    if content.startswith(b"\x89PNG") and len(content) >= 24:
        kind, width, height = struct.unpack_from(">4sII", content, 12)
        return (width, height) if kind == b"IHDR" else unknown
    if content.startswith(b"\xff\xd8\xff"):
        for count, (marker, at) in enumerate(jpeg_segments(content)):
            if count == MAX_SEGMENTS:
                return unknown
            if marker in JPEG_FRAMES and at + 7 <= len(content):
                height, width = struct.unpack_from(">HH", content, at + 3)
                return width, height
    return 0, 0
