"""From an encoded file to the network's input. Transform and the SavedModel both call this."""

from collections.abc import Callable
from functools import cache, partial

import tensorflow as tf

from shelfsight.data.limits import MAX_PIXELS, NARROW_RANGE, is_strip
from shelfsight.transforms import header

_JPEG_RATIOS = (1, 2, 4, 8)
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


def decode_to_shape(
    content: tf.Tensor, shape_for: Callable[[tf.Tensor], tf.Tensor], method: str
) -> tf.Tensor:
    """As `decode_and_resize`, at the shape that `shape_for` gives for the stored one."""
    content, shape, orientation = _checked(content)
    wanted = shape_for(shape)
    pixels = _resized_in_parts(_decoded(content, shape, tf.reduce_min(wanted)), wanted, method)
    return tf.ensure_shape(_upright(pixels, orientation), (None, None, 3))


def decode_as_stored(content: tf.Tensor, side: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
    """The pixels and their EXIF orientation. A JPEG may shrink, but not to under `side`."""
    content, shape, orientation = _checked(content)
    return _decoded(content, shape, side), orientation


def _checked(content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The file once it is known to be fit for decoding, with its shape and orientation."""
    is_png = header.is_png(content)
    with _require(is_png | header.is_jpeg(content), "The image is neither a JPEG nor a PNG."):
        content = tf.identity(content)
    shape, orientation = tf.cond(
        is_png, lambda: header.png_header(content), lambda: header.jpeg_header(content)
    )
    pixel_count = tf.reduce_prod(tf.cast(shape, tf.float64))
    with _require(pixel_count <= MAX_PIXELS, f"The image has more than {MAX_PIXELS:,} pixels."):
        return tf.identity(content), shape, orientation


def _decoded(content: tf.Tensor, shape: tf.Tensor, side: tf.Tensor | int) -> tf.Tensor:
    return tf.cond(
        header.is_png(content),
        lambda: _decode_png(content),
        lambda: _decode_jpeg(content, shape, side),
    )


def upright_square(pixels: tf.Tensor, orientation: tf.Tensor, size: int, method: str) -> tf.Tensor:
    # The height is resized first, so a flat strip would grow to gigabytes. It is stood on end.
    height, width, _ = tf.unstack(tf.shape(pixels), 3)
    is_flat = is_strip(width, height)
    small = _transposed_if(is_flat, _resized(_transposed_if(is_flat, pixels), size, method))
    return tf.ensure_shape(_upright(small, orientation), (size, size, 3))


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

        def blended(part: slice) -> tf.Tensor:
            rgba = pixels[part]
            ink = tf.cast(255 - rgba[:, :3], tf.uint16) * tf.cast(rgba[:, 3:], tf.uint16)
            ink = tf.cast(tf.truncatediv(ink + 127, tf.constant(255, tf.uint16)), tf.uint8)
            return 255 - ink

        rgb = _in_parts(blended, tf.shape(pixels)[0], _PIXELS_AT_ONCE)
        return tf.reshape(rgb, [*tf.unstack(tf.shape(image)[:2], 2), 3])

    def opaque() -> tf.Tensor:
        return tf.cond(
            header.png_has_deep_greys(content),
            lambda: _eight_bits(tf.io.decode_png(content, 1, tf.uint16)),
            lambda: tf.io.decode_png(content, 3),
        )

    # Asked for four channels, TensorFlow makes an opaque PNG of under 8 bits all but invisible.
    return tf.cond(header.png_has_transparency(content), on_white, opaque)


def _eight_bits(greys: tf.Tensor) -> tf.Tensor:
    """By the rule of `data.images`, which training photos go through."""
    low, high = (tf.cast(end(greys), tf.float32) for end in (tf.reduce_min, tf.reduce_max))
    is_narrow = (low < high) & (high - low < NARROW_RANGE * 65535)
    values = tf.reshape(greys, [-1, 1])

    def as_rgb(part: slice) -> tf.Tensor:
        x = tf.cast(values[part], tf.float32)
        grey = tf.where(is_narrow, (x - low) * (255 / (high - low)) + 0.5, x / 256)
        return tf.tile(tf.cast(grey, tf.uint8), [1, 3])

    rgb = _in_parts(as_rgb, tf.size(greys), _PIXELS_AT_ONCE)
    return tf.reshape(rgb, [*tf.unstack(tf.shape(greys)[:2], 2), 3])


def _resized(pixels: tf.Tensor, size: int, method: str) -> tf.Tensor:
    """One axis at a time, with the other as channels: the kernel vectorises over those alone.

    Each pass rounds, as Pillow's do, so that a program without TensorFlow gets the same pixels.
    """

    def along_first_axis(x: tf.Tensor, side: tf.Tensor) -> tf.Tensor:
        resized = tf.image.resize(tf.reshape(x, [side, 1, -1]), (size, 1), method, antialias=True)
        return tf.saturate_cast(tf.cast(resized, tf.float32) + 0.5, tf.uint8)

    height, width, _ = tf.unstack(tf.shape(pixels), 3)
    columns = tf.transpose(tf.reshape(along_first_axis(pixels, height), [size, -1]))
    rows = tf.transpose(tf.reshape(along_first_axis(columns, width), [-1, size]))
    return tf.reshape(rows, [size, size, 3])


def _resized_in_parts(pixels: tf.Tensor, shape: tf.Tensor, method: str) -> tf.Tensor:
    """As `_resized`, for a large result, whose floats would take a gigabyte."""

    def resized_and_transposed(x: tf.Tensor, side: tf.Tensor) -> tf.Tensor:
        def of_columns(part: slice) -> tf.Tensor:
            resized = tf.image.resize(x[:, None, part], (side, 1), method, antialias=True)[:, 0]
            return tf.transpose(tf.saturate_cast(tf.cast(resized, tf.float32) + 0.5, tf.uint8))

        length, count = tf.unstack(tf.shape(x), 2)
        return _in_parts(of_columns, count, _PIXELS_AT_ONCE // tf.maximum(length, side) + 1)

    height, width, _ = tf.unstack(tf.shape(pixels), 3)
    columns = resized_and_transposed(tf.reshape(pixels, [height, -1]), shape[0])
    planes = resized_and_transposed(tf.reshape(columns, [width, -1]), shape[1])
    return tf.transpose(tf.reshape(planes, [3, shape[0], shape[1]]), (1, 2, 0))


def _in_parts(
    rows_of: Callable[[slice], tf.Tensor], count: tf.Tensor, at_once: tf.Tensor | int
) -> tf.Tensor:
    """Joins the uint8 rows that `rows_of` gives for each slice of `count`."""
    total = (count - 1) // at_once + 1

    def add(index: tf.Tensor, parts: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        return index + 1, parts.write(index, rows_of(slice(index * at_once, (index + 1) * at_once)))

    parts = tf.TensorArray(tf.uint8, total, element_shape=(None, None), infer_shape=False)
    _, parts = tf.while_loop(lambda n, _: n < total, add, (0, parts), parallel_iterations=1)
    return parts.concat()


def _transposed_if(condition: tf.Tensor, pixels: tf.Tensor) -> tf.Tensor:
    return tf.cond(condition, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turned() -> tf.Tensor:
        axes = tf.where(reversed_axes(orientation))[:, 0]
        return tf.reverse(_transposed_if(orientation >= 5, pixels), axes)

    return tf.cond(orientation == header.UPRIGHT, lambda: pixels, turned)


def reversed_axes(orientation: tf.Tensor) -> tf.Tensor:
    """Whether the upright picture's rows, and its columns, run against the stored ones."""
    return tf.reduce_any(orientation == [[3, 4, 7, 8], [2, 3, 6, 7]], axis=1)
