"""Box geometry. The last axis is `ymin, xmin, ymax, xmax`, and the others broadcast."""

import tensorflow as tf

_TINY = 1e-12


def centres(boxes: tf.Tensor) -> tf.Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: tf.Tensor) -> tf.Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def iou(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    overlap, union = _overlap_and_union(a, b)
    return overlap / union


def generalized_iou(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """IoU, less the empty share of the box around both, which gives distant boxes a gradient."""
    overlap, union = _overlap_and_union(a, b)
    (a_top, a_left, a_bottom, a_right), (b_top, b_left, b_bottom, b_right) = _edges(a), _edges(b)
    height = tf.maximum(a_bottom, b_bottom) - tf.minimum(a_top, b_top)
    width = tf.maximum(a_right, b_right) - tf.minimum(a_left, b_left)
    return overlap / union - 1 + union / (height * width + _TINY)


def _edges(boxes: tf.Tensor) -> list[tf.Tensor]:
    return [boxes[..., n] for n in range(4)]  # LiteRT's `unstack` refuses an empty tensor.


def _overlap_and_union(a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    (a_top, a_left, a_bottom, a_right), (b_top, b_left, b_bottom, b_right) = _edges(a), _edges(b)
    height = tf.nn.relu(tf.minimum(a_bottom, b_bottom) - tf.maximum(a_top, b_top))
    width = tf.nn.relu(tf.minimum(a_right, b_right) - tf.maximum(a_left, b_left))
    a_area = tf.nn.relu(a_bottom - a_top) * tf.nn.relu(a_right - a_left)
    b_area = tf.nn.relu(b_bottom - b_top) * tf.nn.relu(b_right - b_left)
    return height * width, a_area + b_area - height * width + _TINY
