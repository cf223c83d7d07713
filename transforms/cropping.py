"""Cuts products out of a photo's own pixels, for training crops and served ones alike."""

import tensorflow as tf

from shelfsight.data.limits import MAX_SIDE
from shelfsight.transforms.decoding import decode_as_stored, reversed_axes, upright_square

MARGIN = 0.05  # Of a box's side, at each edge. A detector's box may cut a little off.


def with_margin(boxes: tf.Tensor) -> tf.Tensor:
    sides = boxes[:, 2:] - boxes[:, :2]
    return tf.clip_by_value(boxes + MARGIN * tf.concat([-sides, sides], axis=1), 0.0, 1.0)


def side_to_decode(boxes: tf.Tensor, size: int) -> tf.Tensor:
    """How far a JPEG may shrink. No box needs more detail than fills its crop."""
    smallest = tf.clip_by_value(tf.reduce_min(boxes[:, 2:] - boxes[:, :2]), size / MAX_SIDE, 1.0)
    return tf.cast(size / smallest, tf.int32)


def crop(content: tf.Tensor, boxes: tf.Tensor, size: int) -> tf.Tensor:
    """Each box `ymin, xmin, ymax, xmax`, from 0 to 1, squeezed to uint8 `[size, size, 3]`."""
    pixels, orientation = decode_as_stored(content, side_to_decode(boxes, size))
    shape = tf.shape(pixels)[:2]

    def of_one(box: tf.Tensor) -> tf.Tensor:
        corners = tf.cast(tf.round(box * tf.cast(shape, tf.float32)), tf.int32)
        start = tf.minimum(corners[0], shape - 1)
        end = tf.maximum(corners[1], start + 1)
        part = pixels[start[0] : end[0], start[1] : end[1]]
        return upright_square(part, orientation, size, "bicubic")

    square = tf.TensorSpec((size, size, 3), tf.uint8)
    stored = _as_stored(tf.reshape(with_margin(boxes), [-1, 2, 2]), orientation)
    return tf.map_fn(of_one, stored, fn_output_signature=square, parallel_iterations=1)


def _as_stored(corners: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Turning the boxes is cheaper than turning the photo. `corners` is `[boxes, 2, y and x]`."""
    corners = tf.where(reversed_axes(orientation), 1 - corners[:, ::-1], corners)
    return tf.where(orientation >= 5, corners[..., ::-1], corners)
