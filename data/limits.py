"""The largest input that is accepted."""

from typing import Any

MAX_PIXELS = 100_000_000
MAX_JPEG_2000_PIXELS = 64_000_000  # Its decoder takes 24 bytes a pixel or more.
MAX_SIDE = 1_000_000  # The limit of libpng. Each row also costs Pillow a pointer.
NARROW_RANGE = 0.25  # Deep greys that span less of their range than this are stretched.
MAX_BOXES_PER_IMAGE = 1_000
MAX_IMAGE_BYTES = 512 * 2**20
MAX_TEXT_BYTES = 8 * 2**20  # The labels of one photo, or a split list.
MAX_LABELS_BYTES = 512 * 2**20  # A file that labels many photos.
MAX_ZIP_BYTES, MAX_ZIP_FILES = 50 * 2**30, 1_000_000  # Unpacked.
MAX_ZIP_RATIO = 100  # Photos hardly shrink, and labels by ten.


def is_strip(width: Any, height: Any) -> Any:
    """Whether resizing must take the width first. Tensors will do too."""
    return (width // 100 > height) | (width > 32_768)
