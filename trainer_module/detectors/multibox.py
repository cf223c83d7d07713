"""The SSD paper's box encoding and loss."""

import tensorflow as tf

from shelfsight.trainer_module.boxes import centres, sizes
from shelfsight.trainer_module.detectors.detector import Outputs, Targets

CENTRE_VARIANCE, SIZE_VARIANCE = 0.1, 0.2
NEGATIVES_PER_POSITIVE = 3


def encode(boxes: tf.Tensor, default_boxes: tf.Tensor) -> tf.Tensor:
    """Offsets of the centre's y and x, and of the log of height and width."""
    shift = (centres(boxes) - centres(default_boxes)) / sizes(default_boxes)
    growth = tf.math.log(tf.maximum(sizes(boxes), 1e-6) / sizes(default_boxes))
    return tf.concat([shift / CENTRE_VARIANCE, growth / SIZE_VARIANCE], axis=-1)


def decode(offsets: tf.Tensor, default_boxes: tf.Tensor) -> tf.Tensor:
    centre = offsets[..., :2] * CENTRE_VARIANCE * sizes(default_boxes) + centres(default_boxes)
    half = tf.exp(offsets[..., 2:] * SIZE_VARIANCE) * sizes(default_boxes) / 2
    return tf.concat([centre - half, centre + half], axis=-1)


def losses(outputs: Outputs, targets: Targets, default_boxes: tf.Tensor) -> dict[str, tf.Tensor]:
    """Smooth L1 on matched boxes; softmax on those and on each image's hardest negatives."""
    offsets, logits = outputs
    positive = targets.labels > 0
    error = tf.abs(offsets - encode(targets.boxes, default_boxes))
    smooth_l1 = tf.reduce_sum(tf.where(error < 1, tf.square(error) / 2, error - 0.5), axis=-1)

    surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(targets.labels, logits)
    hardest_first = tf.argsort(tf.where(positive, -1.0, surprise), direction="DESCENDING")
    positives = tf.reduce_sum(tf.cast(positive, tf.int32), axis=1, keepdims=True)
    hard = tf.argsort(hardest_first) < NEGATIVES_PER_POSITIVE * positives
    return {
        "box": tf.reduce_sum(tf.where(positive, smooth_l1, 0.0)),
        "class": tf.reduce_sum(tf.where(positive | hard, surprise, 0.0)),
    }
