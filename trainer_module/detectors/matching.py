"""Which default boxes learn which of an image's boxes."""

import tensorflow as tf

from shelfsight.trainer_module.boxes import centres, iou
from shelfsight.trainer_module.detectors.detector import Targets

_CHOSEN_PER_BOX = 10


def match_by_overlap(
    boxes: tf.Tensor, labels: tf.Tensor, default_boxes: tf.Tensor, threshold: float = 0.5
) -> Targets:
    """The SSD paper's rule: every default box that overlaps enough, and each box's best."""
    overlap = iou(boxes[:, None], default_boxes)
    return _assign(boxes, labels, overlap, overlap >= threshold)


def match_by_merit(
    boxes: tf.Tensor,
    labels: tf.Tensor,
    default_boxes: tf.Tensor,
    guesses: tf.Tensor,
    confidence: tf.Tensor,
) -> Targets:
    """Task-aligned matching (Feng et al. 2021): of the default boxes whose centre a box holds,
    the ten whose present guesses are the closest to it and the most confident."""
    y, x = tf.unstack(centres(default_boxes), axis=1)
    top, left, bottom, right = tf.split(boxes, 4, axis=1)
    inside = (top < y) & (y < bottom) & (left < x) & (x < right)
    # At the start, all default boxes that lie inside a box, or hold it, tie: prefer the nearest.
    distance = tf.square((top + bottom) / 2 - y) + tf.square((left + right) / 2 - x)
    nearness = 1 - 0.01 * distance
    # A tiny box may hold no centre.
    fit = iou(boxes[:, None], default_boxes) * nearness
    eligible = inside | (fit >= tf.reduce_max(fit, axis=1, keepdims=True))
    overlap = tf.where(eligible, iou(boxes[:, None], guesses) * nearness + 1e-6, 0.0)
    merit = overlap * confidence ** (1 / 8)
    least = tf.math.top_k(merit, _CHOSEN_PER_BOX).values[:, -1:]
    return _assign(boxes, labels, overlap, eligible & (merit >= least))


def _assign(boxes: tf.Tensor, labels: tf.Tensor, overlap: tf.Tensor, chosen: tf.Tensor) -> Targets:
    """Gives each default box the box that overlaps most among those that chose it. A box's best
    default box is its own in any case."""
    count = overlap.shape[1]
    best = tf.one_hot(tf.argmax(overlap, axis=1), count)
    claims = tf.where(chosen | (best > 0), 1 + overlap + 2 * best, 0.0)
    # The background is a first row that loses to any claim, so an image may have no box.
    winner = tf.argmax(tf.concat([tf.fill([1, count], 0.5), claims], axis=0), axis=0)
    return Targets(
        tf.gather(tf.pad(boxes, [(1, 0), (0, 0)]), winner),
        tf.gather(tf.pad(labels, [(1, 0)]), winner),
    )
