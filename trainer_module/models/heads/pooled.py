"""The dense head of `quality.py`, but a box's class is read from all the features inside it.

That is one linear layer on the backbone's own output, which a few photos are enough to learn.
"""

import math

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.anchors import join_levels
from shelfsight.trainer_module.models.backbones import pyramid
from shelfsight.trainer_module.models.backbones.pyramid import Features
from shelfsight.trainer_module.models.heads.quality import (
    QUALITY_AT_START,
    moved_edges,
    square_anchors,
)
from shelfsight.trainer_module.models.layers.convolution import Convolution

_SPREAD, _LEAST_SPREAD = 0.35, 0.4  # Of the weights around a box's centre: in its sides, in cells.


class PooledHead(keras.layers.Layer):
    def __init__(
        self, wide_channels: int, class_count: int, input_size: int, first_level: int
    ) -> None:
        super().__init__()
        levels = list(zip(pyramid.STRIDES, pyramid.WIDTHS, strict=True))[first_level:]

        def predictors(name: str, depth: int, bias: float) -> list[Convolution]:
            return [
                Convolution(f"stride{stride}.{name}", (1, width, depth), 0.01, bias)
                for stride, width in levels
            ]

        self.offsets = predictors("offsets", 4, 0.0)
        self.objectness = predictors("objectness", 1, math.log(QUALITY_AT_START))
        self.wide = Convolution("classes.wide", (1, wide_channels, 1 + class_count), 0.01)
        self.anchors = square_anchors(input_size, first_level)
        self.built = True

    def call(self, features: Features, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """Each anchor's box, and its logits of the quality and of each class."""
        offsets = [layer(x) for layer, x in zip(self.offsets, features.levels, strict=True)]
        quality = [layer(x) for layer, x in zip(self.objectness, features.levels, strict=True)]
        boxes, wide = moved_edges(self.anchors, join_levels(offsets, 4)), self.wide(features.wide)
        logits = _pooled(tf.cast(wide, tf.float32), tf.stop_gradient(boxes))
        return boxes, logits + join_levels(quality, 1) * ([1] + [0] * (logits.shape[-1] - 1))


def _pooled(maps: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """For each box, the mean of `[N, cells, cells, depth]` with a bell's weights."""
    cells, depth, count = maps.shape[1], maps.shape[-1], boxes.shape[1]
    middles = np.arange(cells, dtype=np.float32) + 0.5
    top, left, bottom, right = tf.split(tf.clip_by_value(boxes, 0.0, 1.0) * cells, 4, axis=-1)

    def weights(start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        spread = (end - start) * _SPREAD + _LEAST_SPREAD
        return tf.nn.softmax(-tf.square((middles - (start + end) / 2) / spread))

    both = weights(top, bottom)[..., None] * weights(left, right)[:, :, None]
    return tf.reshape(both, (-1, count, cells**2)) @ tf.reshape(maps, (-1, cells**2, depth))
