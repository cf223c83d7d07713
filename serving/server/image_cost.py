"""What an image will take to decode, known from its header."""

import struct
from dataclasses import dataclass

import tensorflow as tf

from shelfsight.data.limits import MAX_PIXELS
from shelfsight.serving.limits import MEGABYTE
from shelfsight.serving.server.refusal import invalid

HEADER_BYTES = MEGABYTE  # TensorFlow copies what it is given.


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
        try:
            with tf.device("CPU"):
                height, width, _ = tf.image.extract_jpeg_shape(content[:HEADER_BYTES]).numpy()
        except tf.errors.InvalidArgumentError:
            return unknown if len(content) > HEADER_BYTES else (0, 0)
        return int(width), int(height)
    return 0, 0
