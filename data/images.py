"""Any image file as the upright RGB picture that a viewer shows."""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO, Literal

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from shelfsight.data.files import IS_LFS_POINTER, LFS_POINTER
from shelfsight.data.limits import (
    MAX_JPEG_2000_PIXELS,
    MAX_PIXELS,
    MAX_SIDE,
    NARROW_RANGE,
)
from shelfsight.support.errors import InputError

# The client imports this module into other people's programs, so it changes no setting of Pillow's.
Image.init()  # Loads Pillow's own formats, as its first unknown file would.

# Pillow only recognises these, or hands them to another program.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
_FORMATS = [name for name in dict.fromkeys(["JPEG", "PNG", *Image.ID]) if name not in _NOT_DECODED]
_JPEG_FORMATS = ("JPEG", "MPO")  # MPO is a phone's JPEG with more pictures appended.
IMAGE_SUFFIXES = frozenset(
    suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS
) | {".mpo", ".jif", ".jfi", ".pjpeg", ".pjp", ".heic", ".heics", ".heif", ".heifs", ".hif"}

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v")
IS_VIDEO = "is a video; save some of its frames as photos"
_VIDEO_START = re.compile(rb"....(ftyp|moov)|RIFF....AVI |\x1a\x45\xdf\xa3", re.DOTALL)

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
# How ICO, ICNS and BLP files start. They hold another file, of whatever size.
_CONTAINERS = (b"\0\0\1\0", b"icns", b"BLP1")
_JPEG_END, _END_MARKER = 0xD9, b"\xff\xd9"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_LOSSLESS_UP_TO_PIXELS = 1_000_000  # A phone photo would be 20 MB as a PNG.


class ImageError(InputError):
    """The message says what is wrong, and reads on from the file's name."""


class ImageTooLarge(ImageError):
    pass


@dataclass(frozen=True)
class EncodedImage:
    content: bytes
    format: Literal["jpeg", "png"]
    width: int
    height: int


@dataclass(frozen=True)
class Preview:
    """A small upright copy, and facts about the full picture."""

    image: Image.Image
    width: int
    height: int
    orientation: int  # EXIF's number for how the stored pixels lie; 1 is upright.


def pixel_count(file: BinaryIO) -> int:
    """From the header, so that the memory for the pixels can be set aside first."""
    file.seek(0)
    if file.read(4) in _CONTAINERS:
        return MAX_PIXELS
    with _as_image_error():
        image = _open(file)
    return image.width * image.height


def jpeg_segments(jpeg: bytes) -> Iterator[tuple[int, int]]:
    """Each segment's marker, and where its length starts. A thumbnail within one is passed over."""
    at = 2
    while marker := _JPEG_MARKER.search(jpeg, at):
        yield marker[0][1], marker.end()
        at = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2], "big")


def open_upright(content: bytes) -> Image.Image:
    """The picture in RGB, turned as its orientation says, with transparency on white."""
    with _decoding(content) as image:
        return _upright_rgb(image)


def open_preview(content: bytes, side: int) -> Preview:
    """Reads the whole file, so that damage shows, but a JPEG only at a reduced scale."""
    with _decoding(content) as image:
        width, height = image.size
        # The TIFF and HEIC readers turn the pixels themselves, and then drop the orientation.
        stored = image.info.get("original_orientation") or _orientation(image)
        if image.format in _JPEG_FORMATS:
            image.draft(None, (side, side))
        small = _upright_rgb(image)
        if _orientation(image) >= 5:
            width, height = height, width
        small.thumbnail((side, side), Image.Resampling.BILINEAR)
        return Preview(small, width, height, stored if stored in _TO_UPRIGHT else 1)


def open_reduced(source: bytes | Image.Image, side_for: Callable[[int, int], int]) -> Preview:
    """A JPEG may shrink, but not to under `side_for` its width and height, in either order."""
    with _decoding(source) if isinstance(source, bytes) else _copy_of(source) as image:
        size = image.size
        if image.format in _JPEG_FORMATS:
            image.draft(None, (side_for(*size),) * 2)
        image.load()
        orientation = _orientation(image)
        upright = _upright_rgb(image, may_keep=True)
    return Preview(upright, *(size[::-1] if orientation >= 5 else size), orientation)


def to_model_input(content: bytes) -> EncodedImage:
    """An upright, opaque JPEG or PNG. A file that is one already keeps its bytes."""
    with _decoding(content) as image:
        if _tensorflow_reads_alike(image, content):
            return EncodedImage(content, "png" if image.format == "PNG" else "jpeg", *image.size)
        upright = _upright_rgb(image)
    return _encoded(upright, compression=1)


def plain_jpeg(content: bytes) -> EncodedImage | None:
    """A whole, upright JPEG, which needs no decoding before a model gets it."""
    with _as_image_error():
        image = _open(io.BytesIO(content))
    is_plain = image.format in _JPEG_FORMATS and image.mode in ("RGB", "L")
    is_plain = is_plain and _orientation(image) == 1 and has_end(content)
    return EncodedImage(content, "jpeg", *image.size) if is_plain else None


def encode_picture(image: Image.Image) -> EncodedImage:
    """As `to_model_input`, for a picture in memory, which it leaves as it is."""
    with _copy_of(image) as copy:
        return _encoded(_upright_rgb(copy), compression=0)


@contextmanager
def _copy_of(image: Image.Image) -> Iterator[Image.Image]:
    with _as_image_error():
        _check_size(image)
        yield image.copy()


def _encoded(upright: Image.Image, compression: int) -> EncodedImage:
    encoded = io.BytesIO()
    if upright.width * upright.height <= _LOSSLESS_UP_TO_PIXELS or max(upright.size) > 65_500:
        upright.save(encoded, "PNG", compress_level=compression)
        return EncodedImage(encoded.getvalue(), "png", *upright.size)
    upright.save(encoded, "JPEG", quality=95, subsampling=0)
    return EncodedImage(encoded.getvalue(), "jpeg", *upright.size)


@contextmanager
def _decoding(content: bytes) -> Iterator[Image.Image]:
    with _as_image_error():
        image = _open(io.BytesIO(content))
        # An interrupted copy leaves zeros, which libjpeg decodes without complaint.
        if image.format in _JPEG_FORMATS and not has_end(content):
            if content.endswith(bytes(64)) or not _lacks_only_its_marker(content):
                raise ImageError("is a damaged image (it is cut short)")
            image = _open(io.BytesIO(content + _END_MARKER))
        yield image


def _lacks_only_its_marker(jpeg: bytes) -> bool:
    """If all pixels are there, then what follows them changes none."""

    def digest(ending: bytes) -> int:
        return zlib.crc32(_open(io.BytesIO(jpeg + ending + _END_MARKER)).tobytes())

    return digest(b"") == digest(b"\xa5" * 64)


def _open(file: BinaryIO) -> Image.Image:
    if not file.seek(0, io.SEEK_END):
        raise ImageError("is an empty file")
    file.seek(0)
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        file.seek(0)
        start = file.read(64)
        if start.startswith(LFS_POINTER):
            raise ImageError(IS_LFS_POINTER) from None
        if not pillow_heif.is_supported(start) and _VIDEO_START.match(start):
            raise ImageError(IS_VIDEO) from None
        if not pillow_heif.is_supported(start):
            raise
        file.seek(0)
        image = pillow_heif.HeifImageFile(file)
    _check_size(image)
    return image


def _check_size(image: Image.Image) -> None:
    size = f"(it is {image.width}x{image.height})"
    limit = MAX_JPEG_2000_PIXELS if image.format == "JPEG2000" else MAX_PIXELS
    if image.width * image.height > limit:
        raise ImageTooLarge(f"{_too_many(limit)} {size}")
    if max(image.size) > MAX_SIDE:
        raise ImageTooLarge(f"has a side of more than {MAX_SIDE:,} pixels, the limit {size}")


def _too_many(limit: int) -> str:
    return f"has more than {limit // 10**6} megapixels, the limit"


@contextmanager
def _as_image_error() -> Iterator[None]:
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ImageTooLarge(_too_many(MAX_PIXELS)) from None
    except Image.UnidentifiedImageError:
        raise ImageError("is not an image, or its header is damaged") from None
    except Exception as error:  # Each of Pillow's decoders has its own kinds.
        raise ImageError(f"is a damaged image ({str(error).strip()})") from error


def _orientation(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # Its metadata may follow the pixels.
    # Pillow would fall back on XMP's orientation, which browsers and labelling tools ignore.
    for key in ("xmp", "XML:com.adobe.xmp"):
        image.info.pop(key, None)
    with suppress(Exception):  # Viewers show a photo with broken EXIF as it is stored.
        if (value := image.getexif().get(ExifTags.Base.Orientation)) in _TO_UPRIGHT:
            return int(value)
    return 1


def _upright_rgb(image: Image.Image, may_keep: bool = False) -> Image.Image:
    image.load()
    turn = _TO_UPRIGHT.get(_orientation(image))
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = _on_white(image)
    elif image.mode != "RGB" or not may_keep:
        image = image.convert("RGB")
    if turn is not None:
        image = image.transpose(turn)
    image.info = {}
    return image


def _on_white(image: Image.Image) -> Image.Image:
    rgba = image if image.mode == "RGBA" else image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(rgba, mask=rgba)
    return white


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scales deep greys, which Pillow's own conversion clips to white. Those that use little of
    their range, as 12-bit and thermal cameras' do, are stretched over all of it."""
    values = np.nan_to_num(np.asarray(image))
    low, high = float(values.min()), float(values.max())
    is_deep = image.mode.startswith("I;16") or high > 255
    white = 65535 if is_deep else 1 if image.mode == "F" and high <= 1 else 255
    if 0 < high - low < NARROW_RANGE * white or low < 0 or high > white:
        grey = (values - np.float32(low)) * np.float32(255 / (high - low or 1)) + 0.5
    else:
        grey = values // 256 if is_deep else values * (255 // white)
    if "transparency" in image.info:
        grey = np.where(values == image.info["transparency"], 255, grey)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8))


def _tensorflow_reads_alike(image: Image.Image, content: bytes) -> bool:
    """TensorFlow ignores orientation, drops alpha, and refuses flaws that Pillow forgives."""
    if image.format in _JPEG_FORMATS:
        open_preview(content, 1)  # Raises if it is damaged.
        return plain_jpeg(content) is not None
    if image.format != "PNG" or _orientation(image) != 1:
        return False
    if image.mode.startswith("I") and 0 < np.ptp(image.getextrema()) < NARROW_RANGE * 65535:
        return False
    if image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema()[0] != 255:
        return False
    try:
        Image.open(io.BytesIO(content)).verify()
    except (OSError, SyntaxError):
        return False
    return _PNG_END in content


def has_end(jpeg: bytes) -> bool:
    """The last two bytes can't tell: a damaged segment may run over them."""
    return any(marker == _JPEG_END for marker, _ in jpeg_segments(jpeg))
