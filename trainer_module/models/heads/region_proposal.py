"""Faster R-CNN's first stage: where on the pyramid may an object be?"""

import math
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.anchors import BoxCoder, grid, join_levels
from shelfsight.trainer_module.models.backbones import pyramid
from shelfsight.trainer_module.models.detector import (
    LabelledBoxes,
    Losses,
    match_each_image,
    normalizer,
)
from shelfsight.trainer_module.models.layers.convolution import Convolution
from shelfsight.trainer_module.models.matching import balanced_sample, match_max_iou

_SIDES = ((20, 36), (60, 92), (140, 220))  # Of each level's anchors, in pixels.
_STRETCHES = (math.sqrt(0.5), 1.0, math.sqrt(2))
_SAMPLED, _POSITIVE_SHARE = 256, 0.5  # For each image.
_SUPPRESSION_IOU = 0.7
_CODER = BoxCoder(1.0, 1.0)


class RegionProposalHead(keras.layers.Layer):
    """The pyramid's own blocks take the place of the paper's 3x3 convolution."""

    def __init__(self, input_size: int) -> None:
        super().__init__()

        def predictors(name: str, depth: int) -> list[Convolution]:
            return [
                Convolution(f"proposals.stride{stride}.{name}", (1, width, per_cell * depth), 0.01)
                for stride, width in zip(pyramid.STRIDES, pyramid.WIDTHS, strict=True)
            ]

        shapes = [
            [(side / input_size * s, side / input_size / s) for side in sides for s in _STRETCHES]
            for sides in _SIDES
        ]
        cells, per_cell = pyramid.cells_per_side(input_size), len(shapes[0])
        self.anchors = np.concatenate([grid(n, 1 / n, shapes[i]) for i, n in enumerate(cells)])
        self.offsets, self.objectness = predictors("offsets", 4), predictors("objectness", 1)
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def call(self, levels: list[tf.Tensor], training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """Each anchor's offsets, and the logit of its holding an object."""
        offsets = [layer(x) for layer, x in zip(self.offsets, levels, strict=True)]
        logits = [layer(x) for layer, x in zip(self.objectness, levels, strict=True)]
        return join_levels(offsets, 4), join_levels(logits, 1)[..., 0]

    def propose(self, offsets: tf.Tensor, logits: tf.Tensor, count: int) -> tf.Tensor:
        """The best boxes `[N, count, 4]`, clipped to the image and padded with empty ones."""
        boxes = tf.clip_by_value(_CODER.decode(offsets, self.anchors), 0.0, 1.0)
        kept = tf.image.combined_non_max_suppression(
            tf.stop_gradient(boxes)[:, :, None],
            tf.stop_gradient(tf.sigmoid(logits))[..., None],  # The op drops scores below -1.
            max_output_size_per_class=count,
            max_total_size=count,
            iou_threshold=_SUPPRESSION_IOU,
        )
        return kept.nmsed_boxes

    def losses(self, offsets: tf.Tensor, logits: tf.Tensor, truth: LabelledBoxes) -> Losses:
        noise = keras.random.uniform(tf.shape(logits), dtype="float32", seed=self.seeds)
        return proposal_losses(offsets, logits, truth, self.anchors, noise)


def proposal_losses(
    offsets: tf.Tensor,
    logits: tf.Tensor,
    truth: LabelledBoxes,
    anchors: np.ndarray,
    noise: tf.Tensor,
) -> Losses:
    match = partial(match_max_iou, anchors=anchors, low=0.3, high=0.7, low_quality=True)
    targets = match_each_image(match, truth)
    rows, real = balanced_sample(targets.labels, _SAMPLED, _POSITIVE_SHARE, noise)
    offsets, logits, boxes, labels = (
        tf.gather(x, rows, batch_dims=1) for x in (offsets, logits, *targets)
    )
    positive, count = real & (labels > 0), normalizer(real)
    smooth_l1 = _CODER.loss(offsets, boxes, tf.gather(anchors, rows), beta=1 / 9)
    cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(positive, tf.float32), logits)
    return {
        "proposal_box": tf.reduce_sum(tf.where(positive, smooth_l1, 0.0)) / count,
        "objectness": tf.reduce_sum(tf.where(real, cross_entropy, 0.0)) / count,
    }
