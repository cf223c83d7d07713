"""From an encoded file to the network's input. Transform and the SavedModel both call this."""

from collections.abc import Callable
from functools import cache, partial

import tensorflow as tf

from shelfsight.data.limits import MAX_PIXELS
from shelfsight.transforms import header

_JPEG_RATIOS = (1, 2, 4, 8)
_STRIP_ASPECT = 100
_STRIP_WIDTH = 32_768
_PIXELS_AT_ONCE = 2**21


def decode_and_resize(content: tf.Tensor, size: int, method: str) -> tf.Tensor:
    """A JPEG or PNG as upright uint8 RGB pixels `[size, size, 3]`, with transparency on white."""
    return _traced(size, method)(content)


@cache
def _traced(size: int, method: str) -> Callable[[tf.Tensor], tf.Tensor]:
    """Transform traces its function five times, and this part takes a second."""
    decode = partial(_decode_and_resize, size=size, method=method)
    return tf.function(decode, input_signature=[tf.TensorSpec([], tf.string)], autograph=False)


def _decode_and_resize(content: tf.Tensor, size: int, method: str) -> tf.Tensor:
    pixels, orientation = decode_as_stored(content, size)
    return upright_square(pixels, orientation, size, method)


def decode_as_stored(content: tf.Tensor, side: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
    """The pixels and their EXIF orientation. A JPEG may shrink, but not to under `side`."""
    is_png = header.is_png(content)
    with _require(is_png | header.is_jpeg(content), "The image is neither a JPEG nor a PNG."):
        content = tf.identity(content)
    shape, orientation = tf.cond(
        is_png, lambda: header.png_header(content), lambda: header.jpeg_header(content)
    )
    pixel_count = tf.reduce_prod(tf.cast(shape, tf.float64))
    with _require(pixel_count <= MAX_PIXELS, f"The image has more than {MAX_PIXELS:,} pixels."):
        content = tf.identity(content)
    pixels = tf.cond(
        is_png, lambda: _decode_png(content), lambda: _decode_jpeg(content, shape, side)
    )
    return pixels, orientation


def upright_square(pixels: tf.Tensor, orientation: tf.Tensor, size: int, method: str) -> tf.Tensor:
    # The height is resized first, so a flat strip would grow to gigabytes. It is stood on end.
    height, width, _ = tf.unstack(tf.shape(pixels), 3)
    is_strip = (width // _STRIP_ASPECT > height) | (width > _STRIP_WIDTH)
    small = _transposed_if(is_strip, _resized(_transposed_if(is_strip, pixels), size, method))
    upright = tf.cond(
        orientation == header.UPRIGHT, lambda: small, lambda: _turn_upright(small, orientation)
    )
    return tf.ensure_shape(upright, (size, size, 3))


def _require(condition: tf.Tensor, message: str) -> tf.control_dependencies:
    return tf.control_dependencies([tf.debugging.Assert(condition, [message])])


def _decode_jpeg(content: tf.Tensor, shape: tf.Tensor, side: tf.Tensor | int) -> tf.Tensor:
    """Decodes at the smallest scale that still covers `side`, which is several times faster."""
    # The ratio is an attribute of the op, so each needs a branch.
    branches = [
        partial(tf.io.decode_jpeg, content, 3, ratio, dct_method="INTEGER_ACCURATE")
        for ratio in _JPEG_RATIOS
    ]
    large_enough = tf.cast(tf.reduce_min(shape), tf.int32) >= side * tf.constant(_JPEG_RATIOS[1:])
    return tf.switch_case(tf.reduce_sum(tf.cast(large_enough, tf.int32)), branches)


def _decode_png(content: tf.Tensor) -> tf.Tensor:
    def on_white() -> tf.Tensor:
        """A part at a time, since the sums take twice the memory of the pixels."""
        image = tf.io.decode_png(content, channels=4)
        pixels = tf.reshape(image, [-1, 4])
        count = (tf.shape(pixels)[0] - 1) // _PIXELS_AT_ONCE + 1

        def add_part(index: tf.Tensor, parts: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            rgba = pixels[index * _PIXELS_AT_ONCE : (index + 1) * _PIXELS_AT_ONCE]
            ink = tf.cast(255 - rgba[:, :3], tf.uint16) * tf.cast(rgba[:, 3:], tf.uint16)
            ink = tf.cast(tf.truncatediv(ink + 127, tf.constant(255, tf.uint16)), tf.uint8)
            return index + 1, parts.write(index, 255 - ink)

        parts = tf.TensorArray(tf.uint8, count, element_shape=(None, 3), infer_shape=False)
        _, parts = tf.while_loop(
            lambda n, _: n < count, add_part, (0, parts), parallel_iterations=1
        )
        return tf.reshape(parts.concat(), [*tf.unstack(tf.shape(image)[:2], 2), 3])

    # Asked for four channels, TensorFlow makes an opaque PNG of under 8 bits all but invisible.
    return tf.cond(
        header.png_has_transparency(content), on_white, lambda: tf.io.decode_png(content, 3)
    )


def _resized(pixels: tf.Tensor, size: int, method: str) -> tf.Tensor:
    """One axis at a time, with the other as channels: the kernel vectorises over those alone."""

    def along_first_axis(x: tf.Tensor, side: tf.Tensor) -> tf.Tensor:
        return tf.image.resize(tf.reshape(x, [side, 1, -1]), (size, 1), method, antialias=True)

    height, width, _ = tf.unstack(tf.shape(pixels), 3)
    columns = tf.transpose(tf.reshape(along_first_axis(pixels, height), [size, -1]))
    rows = tf.transpose(tf.reshape(along_first_axis(columns, width), [-1, size]))
    rounded = tf.saturate_cast(tf.cast(rows, tf.float32) + 0.5, tf.uint8)
    return tf.reshape(rounded, [size, size, 3])


def _transposed_if(condition: tf.Tensor, pixels: tf.Tensor) -> tf.Tensor:
    return tf.cond(condition, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)


def _turn_upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    pixels = _transposed_if(orientation >= 5, pixels)
    return tf.reverse(pixels, tf.where(reversed_axes(orientation))[:, 0])


def reversed_axes(orientation: tf.Tensor) -> tf.Tensor:
    """Whether the upright picture's rows, and its columns, run against the stored ones."""
    return tf.reduce_any(orientation == [[3, 4, 7, 8], [2, 3, 6, 7]], axis=1)
