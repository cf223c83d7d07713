"""What a JPEG's or PNG's header says, read with stock ops so that it runs in TF Serving.

TensorFlow's decoders ignore EXIF, and allocate whatever size a header claims.
"""

import numpy as np
import tensorflow as tf

UPRIGHT = 1
_ORIENTATION_TAG = 0x0112
_MAX_SEGMENTS = 512
_JPEG_APP1, _JPEG_PIXELS, _JPEG_FILL = 0xFFE1, 0xFFDA, 0xFFFF
_EXIF_HEAD = (_JPEG_APP1, 0, int.from_bytes(b"Ex", "big"), int.from_bytes(b"if", "big"))


def is_png(content: tf.Tensor) -> tf.Tensor:
    return tf.strings.substr(content, 0, 4) == b"\x89PNG"


def is_jpeg(content: tf.Tensor) -> tf.Tensor:
    return tf.strings.substr(content, 0, 3) == b"\xff\xd8\xff"


def png_header(content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The height and width, and the EXIF orientation from 1 to 8."""
    data = tf.io.decode_raw(content, tf.uint8)
    chunk, has_exif = _find_chunk(data, b"eXIf")
    size = _number(data, tf.constant([20, 16], tf.int64), 4)
    return size, _orientation_if(has_exif, data, chunk + 8)


def png_has_transparency(content: tf.Tensor) -> tf.Tensor:
    data = tf.io.decode_raw(content, tf.uint8)
    colour_type = _number(data, tf.constant(25, tf.int64), 1)
    return (colour_type >= 4) | _find_chunk(data, b"tRNS")[1]


def png_has_deep_greys(content: tf.Tensor) -> tf.Tensor:
    return _number(tf.io.decode_raw(content, tf.uint8), tf.constant(24, tf.int64), 2) == 16 << 8


def jpeg_header(content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The height and width, and the EXIF orientation from 1 to 8."""
    data = tf.io.decode_raw(content, tf.uint8)

    def head_at(at: tf.Tensor) -> tf.Tensor:
        """A segment's marker, its length and two more words. Each op of the loop costs time."""
        return _number(data, at + [0, 2, 4, 6], 2)

    def is_exif(head: tf.Tensor) -> tf.Tensor:
        return tf.reduce_all(head * [1, 0, 1, 1] == _EXIF_HEAD)

    def skip(at: tf.Tensor, head: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        at += tf.where(head[0] == _JPEG_FILL, tf.constant(1, tf.int64), 2 + head[1])
        return at, head_at(at)

    first = tf.constant(2, tf.int64)
    segment, head = tf.while_loop(
        lambda _, head: ~is_exif(head) & (head[0] != _JPEG_PIXELS),
        skip,
        (first, head_at(first)),
        maximum_iterations=_MAX_SEGMENTS,
    )
    size = tf.image.extract_jpeg_shape(content, tf.int64)[:2]
    return size, _orientation_if(is_exif(head), data, segment + 10)


def _find_chunk(data: tf.Tensor, name: bytes) -> tuple[tf.Tensor, tf.Tensor]:
    """Where a PNG's chunk starts, and whether it has one before its pixels."""
    wanted, pixels = int.from_bytes(name, "big"), int.from_bytes(b"IDAT", "big")
    (chunk,) = tf.while_loop(
        lambda at: tf.reduce_all(_number(data, at + 4, 4) != [wanted, pixels]),
        lambda at: (at + 12 + _number(data, at, 4),),
        (tf.constant(8, tf.int64),),
        maximum_iterations=_MAX_SEGMENTS,
    )
    return chunk, _number(data, chunk + 4, 4) == wanted


def _orientation_if(has_exif: tf.Tensor, data: tf.Tensor, tiff: tf.Tensor) -> tf.Tensor:
    # Pixels that are read as EXIF claim thousands of entries, which take longer than decoding.
    return tf.cond(has_exif, lambda: _orientation(data, tiff), lambda: tf.constant(UPRIGHT))


def _orientation(data: tf.Tensor, tiff: tf.Tensor) -> tf.Tensor:
    """Reads the first directory of the TIFF structure at `tiff`, which is what EXIF is."""
    little_endian = _number(data, tiff, 1) == ord("I")
    directory = tiff + _number(data, tiff + 4, 4, little_endian)
    entries = directory + 2 + 12 * tf.range(_number(data, directory, 2, little_endian))
    values = tf.where(
        _number(data, entries + 2, 2, little_endian) == 4,  # Some writers use the 4-byte type.
        _number(data, entries + 8, 4, little_endian),
        _number(data, entries + 8, 2, little_endian),
    )
    found = (_number(data, entries, 2, little_endian) == _ORIENTATION_TAG) & (values <= 8)
    return tf.maximum(tf.reduce_max(tf.cast(values, tf.int32) * tf.cast(found, tf.int32)), UPRIGHT)


def _number(
    data: tf.Tensor, at: tf.Tensor, width: int, little_endian: tf.Tensor | None = None
) -> tf.Tensor:
    """Unsigned integers of `width` bytes. An offset past the end reads the last byte."""
    places = tf.minimum(at[..., None] + list(range(width)), tf.size(data, tf.int64) - 1)
    rising = np.int64(256) ** np.arange(width)
    weights = (
        rising[::-1] if little_endian is None else tf.where(little_endian, rising, rising[::-1])
    )
    return tf.reduce_sum(tf.cast(tf.gather(data, places), tf.int64) * weights, axis=-1)
