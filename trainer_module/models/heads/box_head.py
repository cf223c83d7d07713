"""Faster R-CNN's second stage: what is in each proposal, and where exactly?

A proposal is cropped from every level of the pyramid (Liu et al. 2018), and has one refined box for
all classes.
"""

from functools import partial

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.anchors import BoxCoder
from shelfsight.trainer_module.models.backbones.pyramid import Features, normalized
from shelfsight.trainer_module.models.boxes import sizes
from shelfsight.trainer_module.models.detector import (
    Candidates,
    LabelledBoxes,
    Losses,
    match_each_image,
    normalizer,
)
from shelfsight.trainer_module.models.layers.roi_align import roi_align
from shelfsight.trainer_module.models.matching import IGNORED, balanced_sample, match_max_iou

_CROP_SIDES = (7, 4, 2)  # On each level.
_WIDTH = 256
_SAMPLED, _POSITIVE_SHARE = 48, 0.5  # For each image.
_CODER = BoxCoder(0.1, 0.2)


class BoxHead(keras.layers.Layer):
    def __init__(self, class_count: int) -> None:
        # Mixed precision would round the proposals.
        super().__init__(name="box_head", autocast=False)
        small = partial(keras.initializers.VarianceScaling, 1e-4)
        self.hidden = [
            keras.layers.Dense(_WIDTH, "relu", kernel_initializer="he_normal", name=f"hidden{n}")
            for n in (1, 2)
        ]
        self.offsets = keras.layers.Dense(4, kernel_initializer=small(), name="offsets")
        self.logits = keras.layers.Dense(
            1 + class_count, kernel_initializer=small(), name="classes"
        )
        self.seeds = keras.random.SeedGenerator()

    def call(self, features: Features, proposals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each proposal's offsets, and its logits of the background and of each class."""

        def crops(level: tf.Tensor, side: int) -> tf.Tensor:
            shape = [-1, proposals.shape[1], side * side * level.shape[-1]]
            return tf.reshape(roi_align(normalized(level), proposals, side), shape)

        x = tf.concat(list(map(crops, features.levels, _CROP_SIDES)), axis=-1)
        for layer in self.hidden:
            x = layer(x)
        logits = self.logits(tf.concat([x, crops(features.wide, 1)], axis=-1))
        return tf.cast(self.offsets(x), tf.float32), tf.cast(logits, tf.float32)

    def losses(self, features: Features, proposals: tf.Tensor, truth: LabelledBoxes) -> Losses:
        # The true boxes are proposals too, so that there are objects to learn from the first step.
        most = tf.reduce_max(tf.math.count_nonzero(truth.labels, axis=1, dtype=tf.int32))
        proposals = tf.concat([proposals, truth.boxes[:, :most]], axis=1)
        noise = keras.random.uniform(tf.shape(proposals)[:2], dtype="float32", seed=self.seeds)
        proposals, targets = sample_proposals(proposals, truth, noise)
        offsets, logits = self(features, proposals)
        return box_losses(offsets, logits, proposals, targets)

    def candidates(self, features: Features, proposals: tf.Tensor) -> Candidates:
        offsets, logits = self(features, proposals)
        scores = tf.where(_has_area(proposals)[..., None], tf.nn.softmax(logits)[..., 1:], 0.0)
        return Candidates(_CODER.decode(offsets, proposals), scores)


def sample_proposals(
    proposals: tf.Tensor, truth: LabelledBoxes, noise: tf.Tensor
) -> tuple[tf.Tensor, LabelledBoxes]:
    """A balanced sample of each image's proposals, with what each should become."""
    targets = match_each_image(partial(match_max_iou, low=0.5, high=0.5), truth, proposals)
    labels = tf.where(_has_area(proposals), targets.labels, IGNORED)
    rows, real = balanced_sample(labels, _SAMPLED, _POSITIVE_SHARE, noise)
    proposals, boxes, labels = (
        tf.gather(x, rows, batch_dims=1) for x in (proposals, targets.boxes, labels)
    )
    return proposals, LabelledBoxes(boxes, tf.where(real, labels, IGNORED))


def box_losses(
    offsets: tf.Tensor, logits: tf.Tensor, proposals: tf.Tensor, targets: LabelledBoxes
) -> Losses:
    real = targets.labels != IGNORED
    smooth_l1 = _CODER.loss(offsets, targets.boxes, proposals, beta=1 / 9)
    labels, count = tf.maximum(targets.labels, 0), normalizer(real)
    cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    return {
        "box": tf.reduce_sum(tf.where(labels > 0, smooth_l1, 0.0)) / count,
        "class": tf.reduce_sum(tf.where(real, cross_entropy, 0.0)) / count,
    }


def _has_area(boxes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_all(sizes(boxes) > 0, axis=-1)
