"""Reads an image file for Pillow, within the memory that all threads of this process share."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeGuard

import numpy as np
from PIL import Image

from shelfsight.data.images import (
    EncodedImage,
    ImageError,
    ImageTooLarge,
    encode_picture,
    open_preview,
    pixel_count,
    plain_jpeg,
    to_model_input,
)
from shelfsight.data.limits import MAX_IMAGE_BYTES
from shelfsight.serving.limits import (
    MAX_RUNNING_PIXELS,
    MAX_UPLOAD_BYTES,
    MEGABYTE,
    RUNNING_AT_ONCE,
)
from shelfsight.serving.runtime.photo import Photo
from shelfsight.serving.turns import IsWanted, Turns, always

ImageSource = bytes | str | os.PathLike[str] | Image.Image | np.ndarray
"""An image file's content or path, a picture, or RGB pixels as uint8 `[height, width, 3]`."""

_turns = Turns(max(os.cpu_count() or 1, RUNNING_AT_ONCE))


def is_one_image(given: object) -> TypeGuard[ImageSource]:
    if isinstance(given, np.ndarray):
        return given.ndim < 4
    return isinstance(given, bytes | bytearray | str | os.PathLike | Image.Image)


@contextmanager
def naming_the_image(source: ImageSource) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        subject = "The file" if isinstance(source, bytes) else "The image"
        subject = os.fspath(source) if isinstance(source, str | os.PathLike) else subject
        raise type(error)(f"{subject} {error}") from None


@contextmanager
def naming_the_damage(image: EncodedImage, refusal: type[Exception]) -> Iterator[None]:
    """A JPEG is not decoded before a model gets it. If the model refuses it, Pillow says why."""
    try:
        yield
    except refusal:
        with decoding_turn(image.content) as content:
            open_preview(content, 1)
        raise


def as_model_input(source: ImageSource, is_wanted: IsWanted = always) -> EncodedImage:
    if isinstance(source, Image.Image | np.ndarray):
        return encode_picture(_as_picture(source))
    with decoding_turn(source, is_wanted) as content:
        return plain_jpeg(content) or to_model_input(content)


@contextmanager
def as_photo(source: ImageSource) -> Iterator[Photo]:
    if isinstance(source, Image.Image | np.ndarray):
        yield Photo(_as_picture(source))
    else:
        with decoding_turn(source) as content:
            yield Photo(content)


def _as_picture(source: Image.Image | np.ndarray) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if (
        source.dtype != np.uint8
        or source.shape[2:] not in ((), (3,), (4,))
        or source.ndim < 2
        or not source.size
    ):
        raise ImageError(
            f"must be uint8 [height, width, 3], not {source.dtype} {list(source.shape)}"
        )
    return Image.fromarray(source)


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
    if isinstance(source, Image.Image | np.ndarray):
        return io.BytesIO(as_model_input(source).content)
    if isinstance(source, bytes | bytearray):
        return io.BytesIO(source)
    found = Path(source).stat()
    if not stat.S_ISREG(found.st_mode):  # A pipe or a device may never end.
        raise ImageError("is not a regular file")
    if found.st_size > MAX_IMAGE_BYTES:
        raise ImageTooLarge(f"is larger than {MAX_IMAGE_BYTES // MEGABYTE} MB, the limit")
    return Path(source).open("rb")
