"""Which default boxes learn which of an image's boxes."""

import tensorflow as tf

from shelfsight.trainer_module.boxes import centres, iou
from shelfsight.trainer_module.detectors.detector import Targets

_NEAREST_PER_LEVEL = 9


def match_by_overlap(
    boxes: tf.Tensor, labels: tf.Tensor, default_boxes: tf.Tensor, threshold: float = 0.5
) -> Targets:
    """The SSD paper's rule: every default box that overlaps enough, and each box's best."""
    overlap = iou(boxes[:, None], default_boxes)
    return _assign(boxes, labels, overlap, overlap >= threshold)


def match_adaptively(
    boxes: tf.Tensor, labels: tf.Tensor, default_boxes: tf.Tensor, level_sizes: list[int]
) -> Targets:
    """ATSS (Zhang et al. 2020): of the nearest default boxes of each level, those whose overlap
    is a standard deviation above their mean. So small and large boxes get about as many."""
    overlap = iou(boxes[:, None], default_boxes)
    y, x = tf.unstack(centres(default_boxes), axis=1)
    top, left, bottom, right = tf.split(boxes, 4, axis=1)
    closeness = -tf.square((top + bottom) / 2 - y) - tf.square((left + right) / 2 - x)
    near = tf.concat(
        [
            level >= tf.math.top_k(level, min(size, _NEAREST_PER_LEVEL)).values[:, -1:]
            for size, level in zip(level_sizes, tf.split(closeness, level_sizes, 1), strict=True)
        ],
        axis=1,
    )
    share = tf.cast(near, tf.float32)
    share /= tf.reduce_sum(share, axis=1, keepdims=True)
    mean = tf.reduce_sum(share * overlap, axis=1, keepdims=True)
    deviation = tf.sqrt(tf.reduce_sum(share * tf.square(overlap - mean), axis=1, keepdims=True))
    inside = (top < y) & (y < bottom) & (left < x) & (x < right)
    # Many default boxes tie in overlap with a box that they hold whole: prefer the nearest.
    overlap += 1e-3 * closeness
    return _assign(boxes, labels, overlap, near & inside & (overlap >= mean + deviation - 1e-3))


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
