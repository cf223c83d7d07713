"""From every default box's scores to one image's detections."""

from typing import NamedTuple

import tensorflow as tf

from shelfsight.trainer_module.boxes import iou

MAX_DETECTIONS = 300
_MIN_SCORE = 0.01
_MAX_CANDIDATES = 3000
# The thousands of boxes below this have little weight, and take longer than all else.
_MIN_SCORE_TO_VOTE = 0.1


class Detections(NamedTuple):
    """By falling score, padded with zeros to `MAX_DETECTIONS`."""

    boxes: tf.Tensor
    scores: tf.Tensor
    labels: tf.Tensor


def suppress(
    boxes: tf.Tensor, scores: tf.Tensor, suppression_iou: float, voting_iou: float | None
) -> Detections:
    """Non-maximum suppression within each class, of boxes `[A, 4]` with scores `[A, classes]`.

    With `voting_iou`, a kept box becomes the weighted mean of those that overlap it that much.
    """
    places = tf.cast(tf.where(scores > _MIN_SCORE), tf.int32)
    scores = tf.gather_nd(scores, places)
    scores, best = tf.math.top_k(scores, tf.minimum(tf.size(scores), _MAX_CANDIDATES))
    rows, classes = tf.unstack(tf.gather(places, best), 2, axis=1)
    boxes = tf.clip_by_value(tf.gather(boxes, rows), 0.0, 1.0)
    # Moving each class to a region of its own lets one pass serve all.
    apart = boxes + 2 * tf.cast(classes, tf.float32)[:, None]
    kept = tf.image.non_max_suppression(apart, scores, MAX_DETECTIONS, suppression_iou)
    found = tf.gather(boxes, kept)
    if voting_iou is not None:
        # Scores fall, so the sure ones come first in both lists.
        voters = tf.math.count_nonzero(scores > _MIN_SCORE_TO_VOTE, dtype=tf.int32)
        sure = tf.math.count_nonzero(kept < voters, dtype=tf.int32)
        agrees = iou(tf.gather(apart, kept[:sure])[:, None], apart[:voters]) >= voting_iou
        votes = tf.cast(agrees, tf.float32) * tf.square(scores[:voters])
        total = tf.reduce_sum(votes, axis=1, keepdims=True)
        voted = tf.where(total > 0, tf.minimum(votes @ boxes[:voters] / total, 1.0), found[:sure])
        found = tf.concat([voted, found[sure:]], axis=0)
    padding = [(0, MAX_DETECTIONS - tf.size(kept))]
    return Detections(
        tf.ensure_shape(tf.pad(found, [*padding, (0, 0)]), (MAX_DETECTIONS, 4)),
        tf.ensure_shape(tf.pad(tf.gather(scores, kept), padding), (MAX_DETECTIONS,)),
        tf.ensure_shape(tf.pad(tf.gather(classes, kept) + 1, padding), (MAX_DETECTIONS,)),
    )
