"""Anchors, which the SSD paper calls default boxes, and boxes as offsets from them."""

import math

import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.boxes import centres, sizes

_MIN_SIDE = 1e-6
_MAX_GROWTH = math.log(1000 / 16)  # Keeps an untrained head's boxes finite.


def grid(cells: int, step: float, shapes: list[tuple[float, float]]) -> np.ndarray:
    """Boxes of each height and width in `shapes` around each cell's centre, row by row."""
    line = (np.arange(cells) + 0.5) * step
    middles = np.stack(np.meshgrid(line, line, indexing="ij"), axis=-1).reshape(-1, 1, 2)
    halves = np.array(shapes) / 2
    corners = np.concatenate([middles - halves, middles + halves], axis=-1)
    return corners.reshape(-1, 4).astype(np.float32)


def join_levels(levels: list[tf.Tensor], depth: int) -> tf.Tensor:
    """Feature maps `[N, h, w, k * depth]` as float32 `[N, anchors, depth]`."""
    rows = [tf.reshape(x, [-1, np.prod(x.shape[1:]) // depth, depth]) for x in levels]
    return tf.cast(tf.concat(rows, axis=1), tf.float32)


class BoxCoder:
    """Offsets of the centre's y and x, and of the log of height and width, over their variances."""

    def __init__(self, centre_variance: float, size_variance: float) -> None:
        self._centre, self._size = centre_variance, size_variance

    def encode(self, boxes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        size = tf.maximum(sizes(anchors), _MIN_SIDE)
        shift = (centres(boxes) - centres(anchors)) / size
        growth = tf.math.log(tf.maximum(sizes(boxes), _MIN_SIDE) / size)
        return tf.concat([shift / self._centre, growth / self._size], axis=-1)

    def decode(self, offsets: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        centre = offsets[..., :2] * self._centre * sizes(anchors) + centres(anchors)
        half = tf.exp(tf.minimum(offsets[..., 2:] * self._size, _MAX_GROWTH)) * sizes(anchors) / 2
        return tf.concat([centre - half, centre + half], axis=-1)

    def loss(
        self, offsets: tf.Tensor, boxes: tf.Tensor, anchors: tf.Tensor, beta: float
    ) -> tf.Tensor:
        """Smooth L1 of each row: square for errors below `beta`, and linear above."""
        error = tf.abs(offsets - self.encode(boxes, anchors))
        each = tf.where(error < beta, tf.square(error) / (2 * beta), error - beta / 2)
        return tf.reduce_sum(each, axis=-1)
