"""The SSD paper's head: its anchors, a 3x3 convolution on each map, and its loss."""

import math
from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.anchors import BoxCoder, grid, join_levels
from shelfsight.trainer_module.models.detector import (
    Candidates,
    LabelledBoxes,
    Losses,
    match_each_image,
    normalizer,
)
from shelfsight.trainer_module.models.layers.convolution import Convolution
from shelfsight.trainer_module.models.matching import match_ssd

_SIDE = 300
_CELLS = (38, 19, 10, 5, 3, 1)
_STEPS = (8, 16, 32, 64, 100, 300)
_SIZES = (21, 45, 99, 153, 207, 261, 315)
_ASPECTS = ((2,), (2, 3), (2, 3), (2, 3), (2,), (2,))
_NEGATIVES_PER_POSITIVE = 3


def _shapes(level: int) -> list[tuple[float, float]]:
    small, large = _SIZES[level] / _SIDE, math.sqrt(_SIZES[level] * _SIZES[level + 1]) / _SIDE
    shapes = [(small, small), (large, large)]
    for stretch in map(math.sqrt, _ASPECTS[level]):
        shapes += [(small / stretch, small * stretch), (small * stretch, small / stretch)]
    return shapes


ANCHORS = np.concatenate([grid(n, _STEPS[i] / _SIDE, _shapes(i)) for i, n in enumerate(_CELLS)])
CODER = BoxCoder(0.1, 0.2)


class MultiboxHead(keras.layers.Layer):
    def __init__(self, channels: Sequence[int], class_count: int) -> None:
        super().__init__()

        def predictors(name: str, depth: int) -> list[Convolution]:
            return [
                Convolution(f"{name}.{level}", (3, inputs, len(_shapes(level)) * depth), 0.1)
                for level, inputs in enumerate(channels)
            ]

        self.class_count = class_count
        self.offsets = predictors("offsets", 4)
        self.logits = predictors("classes", 1 + class_count)
        self.built = True

    def call(self, maps: list[tf.Tensor], training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        offsets = [layer(x) for layer, x in zip(self.offsets, maps, strict=True)]
        logits = [layer(x) for layer, x in zip(self.logits, maps, strict=True)]
        return join_levels(offsets, 4), join_levels(logits, 1 + self.class_count)

    def losses(self, maps: list[tf.Tensor], truth: LabelledBoxes) -> Losses:
        offsets, logits = self(maps, training=True)
        return multibox_losses(offsets, logits, truth)

    def candidates(self, maps: list[tf.Tensor]) -> Candidates:
        offsets, logits = self(maps)
        return Candidates(CODER.decode(offsets, ANCHORS), tf.nn.softmax(logits)[..., 1:])


def multibox_losses(offsets: tf.Tensor, logits: tf.Tensor, truth: LabelledBoxes) -> Losses:
    """Smooth L1 on matched anchors; softmax on those and on each image's hardest negatives."""
    targets = match_each_image(partial(match_ssd, anchors=ANCHORS), truth)
    positive, matched = targets.labels > 0, normalizer(targets.labels)
    smooth_l1 = CODER.loss(offsets, targets.boxes, ANCHORS, beta=1.0)
    cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(targets.labels, logits)
    hardest_first = tf.argsort(tf.where(positive, -1.0, cross_entropy), direction="DESCENDING")
    positives = tf.reduce_sum(tf.cast(positive, tf.int32), axis=1, keepdims=True)
    hard = tf.argsort(hardest_first) < _NEGATIVES_PER_POSITIVE * positives
    return {
        "box": tf.reduce_sum(tf.where(positive, smooth_l1, 0.0)) / matched,
        "class": tf.reduce_sum(tf.where(positive | hard, cross_entropy, 0.0)) / matched,
    }
