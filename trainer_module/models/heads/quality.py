"""A dense head with one anchor for each cell of the pyramid.

A score is one quality, which learns the box's IoU (Li et al. 2020), times a softmax of classes.
The classes are also read straight from the backbone's widest features.
"""

import math
from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.anchors import grid, join_levels
from shelfsight.trainer_module.models.backbones import pyramid
from shelfsight.trainer_module.models.backbones.pyramid import Features
from shelfsight.trainer_module.models.boxes import generalized_iou, iou, sizes
from shelfsight.trainer_module.models.detector import (
    Candidates,
    LabelledBoxes,
    Losses,
    match_each_image,
    normalizer,
)
from shelfsight.trainer_module.models.layers.convolution import Convolution
from shelfsight.trainer_module.models.matching import PER_BOX, match_task_aligned

_ANCHOR_SIDE_IN_CELLS = 5
_OFFSET_UNIT = 0.25  # Of an anchor's side.
QUALITY_AT_START = 0.01
_LABEL_SMOOTHING = 0.05


class LevelPredictor(keras.layers.Layer):
    """Gives one level's offsets, and its logits of the quality and of each class."""

    def __init__(self, index: int, class_count: int) -> None:
        super().__init__()
        name, width = f"stride{pyramid.STRIDES[index]}", pyramid.WIDTHS[index]
        prior = np.array([math.log(QUALITY_AT_START), *[0] * class_count])
        self.offsets = Convolution(f"{name}.offsets", (1, width, 4), 0.01)
        self.logits = Convolution(f"classes.{name}", (1, width, 1 + class_count), 0.01, prior)
        self.built = True

    def call(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.offsets(x), self.logits(x)


class QualityHead(keras.layers.Layer):
    def __init__(
        self, predictors: Sequence[LevelPredictor], class_count: int, input_size: int
    ) -> None:
        super().__init__()
        self.class_count, self.predictors = class_count, list(predictors)
        self.wide = Convolution("classes.wide", (1, pyramid.WIDE_CHANNELS, 1 + class_count), 0.01)
        self.anchors = square_anchors(input_size)
        self.built = True

    def call(self, features: Features, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """Each anchor's box and logits."""
        # The wide branch says what an object is; where it is, each level says alone.
        wide = self.wide(features.wide) * [0, *[1] * self.class_count]
        outputs = [layer(x) for layer, x in zip(self.predictors, features.levels, strict=True)]
        offsets = join_levels([offsets for offsets, _ in outputs], 4)
        logits = [logits + pyramid.resized(wide, logits, "bilinear") for _, logits in outputs]
        return moved_edges(self.anchors, offsets), join_levels(logits, 1 + self.class_count)

    def candidates(self, features: Features) -> Candidates:
        return scored(*self(features))


def square_anchors(input_size: int, first_level: int = 0) -> np.ndarray:
    cells = pyramid.cells_per_side(input_size)[first_level:]
    return np.concatenate([grid(n, 1 / n, [(_ANCHOR_SIDE_IN_CELLS / n,) * 2]) for n in cells])


def moved_edges(anchors: np.ndarray, offsets: tf.Tensor) -> tf.Tensor:
    """Sorting the edges keeps a box from turning inside out."""
    units = _OFFSET_UNIT * np.tile(sizes(anchors), 2)
    first, second = tf.split(offsets * units + anchors, 2, axis=-1)
    return tf.concat([tf.minimum(first, second), tf.maximum(first, second)], axis=-1)


def scored(boxes: tf.Tensor, logits: tf.Tensor) -> Candidates:
    # The power of 3/4 ranks a good box of a doubtful class higher, which raises mAP.
    root = tf.sqrt(tf.nn.softmax(logits[..., 1:]))
    return Candidates(boxes, tf.sigmoid(logits[..., :1]) * root * tf.sqrt(root))


def quality_losses(
    boxes: tf.Tensor,
    logits: tf.Tensor,
    truth: LabelledBoxes,
    anchors: np.ndarray,
    per_box: int = PER_BOX,
) -> Losses:
    quality_logits, class_count = logits[..., 0], logits.shape[-1] - 1
    confidence = tf.sigmoid(quality_logits)
    match = partial(match_task_aligned, anchors=anchors, per_box=per_box)
    targets = match_each_image(match, truth, boxes, confidence)
    matched = tf.where(targets.labels > 0)
    found, wanted = tf.gather_nd(boxes, matched), tf.gather_nd(targets.boxes, matched)

    overlap = tf.stop_gradient(iou(found, wanted))
    quality = tf.scatter_nd(matched, overlap, tf.shape(quality_logits, tf.int64))
    focal_weight = tf.square(quality - confidence)
    cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits(quality, quality_logits)

    classes = tf.one_hot(tf.gather_nd(targets.labels, matched) - 1, class_count)
    classes += _LABEL_SMOOTHING * (1 / class_count - classes)
    log_probabilities = tf.nn.log_softmax(tf.gather_nd(logits, matched)[:, 1:])
    count = normalizer(targets.labels)
    return {
        # Good boxes count more: they are the ones that suppression keeps.
        "box": 6 * tf.reduce_sum((overlap + 0.1) * (1 - generalized_iou(found, wanted))) / count,
        "quality": 2 * tf.reduce_sum(focal_weight * cross_entropy) / count,
        "class": -0.5 * tf.reduce_sum(classes * log_probabilities) / count,
    }
