"""Crops boxes out of a feature map and resizes them: RoIAlign of He et al. 2017.

Bilinear sampling is one matrix product for each axis. `tf.image.crop_and_resize` would do, but on
a CPU its gradient adds up in an order that differs from run to run.
"""

import numpy as np
import tensorflow as tf

_SAMPLES = 2  # For each bin, on each axis.


def roi_align(features: tf.Tensor, boxes: tf.Tensor, side: int) -> tf.Tensor:
    """From `[N, h, w, C]` and boxes `[N, R, 4]` inside the image to `[N, R, side, side, C]`."""
    top, left, bottom, right = tf.unstack(boxes, 4, axis=-1)
    rows = tf.cast(_weights(top, bottom, side, features.shape[1]), features.dtype)
    columns = tf.cast(_weights(left, right, side, features.shape[2]), features.dtype)
    strips = tf.einsum("nrih,nhwc->nriwc", rows, features)
    return tf.einsum("nrjw,nriwc->nrijc", columns, strips)


def _weights(start: tf.Tensor, end: tf.Tensor, bins: int, cells: int) -> tf.Tensor:
    """How much each bin takes from each cell along one axis, as `[N, R, bins, cells]`."""
    shares = (np.arange(bins * _SAMPLES, dtype=np.float32) + 0.5) / (bins * _SAMPLES)
    start, length = start[..., None, None], (end - start)[..., None, None]
    samples = (start + length * shares.reshape(bins, _SAMPLES)) * cells - 0.5
    distance = tf.clip_by_value(samples, 0, cells - 1)[..., None] - tf.range(float(cells))
    return tf.reduce_mean(tf.nn.relu(1 - tf.abs(distance)), axis=-2)
