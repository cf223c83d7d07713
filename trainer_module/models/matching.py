"""Which anchors learn which of one image's boxes. Each rule gives a box and a label per anchor."""

import tensorflow as tf

from shelfsight.trainer_module.models.boxes import centres, iou
from shelfsight.trainer_module.models.detector import LabelledBoxes

IGNORED = -1  # The label of an anchor that is neither an object nor the background.
PER_BOX = 10


def match_ssd(truth: LabelledBoxes, anchors: tf.Tensor, threshold: float = 0.5) -> LabelledBoxes:
    """The SSD paper's rule: every anchor that overlaps enough, and each box's best."""
    overlap = iou(truth.boxes[:, None], anchors)
    return _assign(truth, overlap, overlap >= threshold)


def match_task_aligned(
    truth: LabelledBoxes,
    predicted: tf.Tensor,
    confidence: tf.Tensor,
    anchors: tf.Tensor,
    per_box: int = PER_BOX,
) -> LabelledBoxes:
    """Feng et al. 2021: of the anchors whose centre a box holds, the few whose predicted boxes
    are now the closest to it and the most confident."""
    y, x = tf.unstack(centres(anchors), axis=1)
    top, left, bottom, right = tf.split(truth.boxes, 4, axis=1)
    inside = (top < y) & (y < bottom) & (left < x) & (x < right)
    # At the start, all anchors that lie inside a box, or hold it, tie: prefer the nearest.
    distance = tf.square((top + bottom) / 2 - y) + tf.square((left + right) / 2 - x)
    nearness = 1 - 0.01 * distance
    # A tiny box may hold no centre.
    fit = iou(truth.boxes[:, None], anchors) * nearness
    eligible = inside | (fit >= tf.reduce_max(fit, axis=1, keepdims=True))
    overlap = tf.where(eligible, iou(truth.boxes[:, None], predicted) * nearness + 1e-6, 0.0)
    alignment = overlap * confidence ** (1 / 8)
    least = tf.math.top_k(alignment, min(per_box, anchors.shape[0])).values[:, -1:]
    return _assign(truth, overlap, eligible & (alignment >= least))


def match_max_iou(
    truth: LabelledBoxes, anchors: tf.Tensor, low: float, high: float, low_quality: bool = False
) -> LabelledBoxes:
    """Faster R-CNN's rule: an anchor learns the box that it overlaps most if the IoU reaches
    `high`, and the background below `low`. With `low_quality`, a box's best anchors learn too."""
    # The background is a first row, so an image may have no box.
    overlap = tf.pad(iou(truth.boxes[:, None], anchors), [(1, 0), (0, 0)])
    best = tf.reduce_max(overlap, axis=0)
    matched = best >= high
    if low_quality:
        is_best = overlap >= tf.reduce_max(overlap, axis=1, keepdims=True)
        matched |= tf.reduce_any(is_best & (overlap > 0), axis=0)
    boxes, labels = _rows(truth, tf.where(matched, tf.argmax(overlap, axis=0), 0))
    return LabelledBoxes(boxes, tf.where(~matched & (best >= low), IGNORED, labels))


def balanced_sample(
    labels: tf.Tensor, count: int, positive_share: float, noise: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The indices `[N, count]` of random objects, up to their share, and then of background, with
    a mask that is false where these ran out. `noise` is uniform, in the shape of `labels`."""
    of_objects = tf.where(labels > 0, noise, -1.0)
    least = tf.math.top_k(of_objects, int(count * positive_share)).values[:, -1:]
    chosen = (labels > 0) & (of_objects >= least)
    ranks, indices = tf.math.top_k(tf.where(chosen, 2.0, tf.where(labels == 0, noise, -1.0)), count)
    return indices, ranks >= 0


def _assign(truth: LabelledBoxes, overlap: tf.Tensor, chosen: tf.Tensor) -> LabelledBoxes:
    """Gives each anchor the box that overlaps most among those that chose it. A box's best anchor
    is its own in any case."""
    count = overlap.shape[1]
    best = tf.one_hot(tf.argmax(overlap, axis=1), count)
    claims = tf.where(chosen | (best > 0), 1 + overlap + 2 * best, 0.0)
    # The background is a first row that loses to any claim, so an image may have no box.
    return _rows(truth, tf.argmax(tf.concat([tf.fill([1, count], 0.5), claims], axis=0), axis=0))


def _rows(truth: LabelledBoxes, numbers: tf.Tensor) -> LabelledBoxes:
    """The boxes with these numbers, where 0 is the background and 1 the first box."""
    return LabelledBoxes(
        tf.gather(tf.pad(truth.boxes, [(1, 0), (0, 0)]), numbers),
        tf.gather(tf.pad(truth.labels, [(1, 0)]), numbers),
    )
