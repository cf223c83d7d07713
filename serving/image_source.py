"""Reads an image file for Pillow, within the memory that all threads of this process share."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from shelfsight.data.images import ImageError, ImageTooLarge, pixel_count
from shelfsight.data.limits import MAX_IMAGE_BYTES
from shelfsight.serving.limits import (
    MAX_RUNNING_PIXELS,
    MAX_UPLOAD_BYTES,
    MEGABYTE,
    RUNNING_AT_ONCE,
)
from shelfsight.serving.turns import IsWanted, Turns, always

ImageSource = bytes | str | os.PathLike[str]
"""An image file's content or path."""

_turns = Turns(max(os.cpu_count() or 1, RUNNING_AT_ONCE))


@contextmanager
def decoding_turn(source: ImageSource, is_wanted: IsWanted = always) -> Iterator[bytes]:
    """Gives the file's content once there is memory to decode it, which the block should do."""
    with _open(source) as file:
        # Some formats are read whole even for their header, so a huge file waits to be alone.
        is_huge = file.seek(0, io.SEEK_END) > MAX_UPLOAD_BYTES
        with _turns.take(MAX_RUNNING_PIXELS if is_huge else pixel_count(file), is_wanted):
            if is_huge:
                pixel_count(file)  # Refuses what is no image before it is read.
            file.seek(0)
            yield file.read()


def _open(source: ImageSource) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    found = Path(source).stat()
    if not stat.S_ISREG(found.st_mode):  # A pipe or a device may never end.
        raise ImageError("is not a regular file")
    if found.st_size > MAX_IMAGE_BYTES:
        raise ImageTooLarge(f"is larger than {MAX_IMAGE_BYTES // MEGABYTE} MB, the limit")
    return Path(source).open("rb")
