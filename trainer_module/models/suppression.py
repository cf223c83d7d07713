"""From a detector's candidates to its detections."""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from shelfsight.data.limits import MAX_BOXES_PER_IMAGE
from shelfsight.trainer_module.models.boxes import iou
from shelfsight.trainer_module.models.detector import Candidates

MAX_DETECTIONS = MAX_BOXES_PER_IMAGE
_MIN_SCORE = 0.01
_MAX_CANDIDATES = (3000, 20_000)  # Between these, a quarter of the boxes.
_LEAST_SIDE = 5e-4
SAME_CLASS_IOU = 0.45
# The thousands of boxes below this would take longer than all else. None of them votes, and only
# the best are suppressed and kept, which costs 0.001 of mAP.
_WEAK = 0.1
_SAME_OBJECT_IOU = 0.6  # Two real objects, even one upon the other, hardly ever overlap so much.
_SECOND_GUESS_CEILING = 0.3  # Below the usual thresholds. A lower one costs mAP.


class Detections(NamedTuple):
    """By falling score, padded with zeros to `MAX_DETECTIONS`."""

    boxes: tf.Tensor
    scores: tf.Tensor
    labels: tf.Tensor


def suppress(
    candidates: Candidates, voting_iou: float | None, threshold: tf.Tensor | float = 1.0
) -> Detections:
    """A batch's detections. Of those that reach `threshold`, no two show the same object."""
    of_one = partial(suppress_one, voting_iou=voting_iou, threshold=threshold)
    types = Detections(tf.float32, tf.float32, tf.int32)
    return tf.map_fn(lambda image: of_one(*image), tuple(candidates), fn_output_signature=types)


def suppress_one(
    boxes: tf.Tensor, scores: tf.Tensor, voting_iou: float | None, threshold: tf.Tensor | float
) -> Detections:
    boxes = tf.clip_by_value(boxes, 0.0, 1.0)
    found = _within_classes(boxes, scores)
    if voting_iou is not None:
        found = found._replace(boxes=voted(found, boxes, scores, voting_iou))
    return padded(demote_second_guesses(found, threshold))


def maxima(boxes: tf.Tensor, scores: tf.Tensor, overlap: float, least: float = 0.0) -> tf.Tensor:
    """The indices that non-maximum suppression keeps.

    Exported files run this too. LiteRT pads the indices, and keeps a box of no area without end.
    """
    starts, ends = boxes[:, :2], boxes[:, 2:]
    indices, count = tf.raw_ops.NonMaxSuppressionV4(
        boxes=tf.concat([starts, tf.maximum(ends, starts + _LEAST_SIDE)], axis=1),
        scores=scores,
        max_output_size=MAX_DETECTIONS,
        iou_threshold=overlap,
        score_threshold=least,
    )
    return indices[:count]


def _within_classes(boxes: tf.Tensor, scores: tf.Tensor) -> Detections:
    """Non-maximum suppression within each class, of boxes `[A, 4]` with scores `[A, classes]`."""
    places = tf.cast(tf.where(scores > _MIN_SCORE), tf.int32)
    scores = tf.gather_nd(scores, places)
    most, strong = _most_candidates(boxes), _count(scores > _WEAK)
    scores, best = tf.math.top_k(scores, tf.reduce_min([tf.size(scores), most, strong + most // 4]))
    rows, classes = (tf.gather(places[:, n], best) for n in (0, 1))
    boxes = tf.gather(boxes, rows)
    # Moving each class to a region of its own lets one pass serve all.
    apart = boxes + 2 * tf.cast(classes, tf.float32)[:, None]
    kept = maxima(apart, scores, SAME_CLASS_IOU)
    return Detections(*(tf.gather(x, kept) for x in (boxes, scores, classes + 1)))


def _count(truths: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(truths, dtype=tf.int32)


def _most_candidates(boxes: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(tf.shape(boxes)[0] // 4, *_MAX_CANDIDATES)


def voted(found: Detections, boxes: tf.Tensor, scores: tf.Tensor, voting_iou: float) -> tf.Tensor:
    """Each sure box as the weighted mean of the candidates of any class that overlap it enough."""
    sure = _count(found.scores > _WEAK)  # The first.
    # LiteRT can't multiply empty matrices, so each side has at least one row.
    kept, weights = tf.pad(found.boxes[:sure], [(0, 1), (0, 0)]), tf.reduce_sum(scores, axis=1)
    count = tf.maximum(_count(weights > _WEAK), 1)
    weights, voters = tf.math.top_k(weights, tf.minimum(count, _most_candidates(boxes)))
    boxes = tf.gather(boxes, voters)
    votes = tf.cast(iou(kept[:, None], boxes) >= voting_iou, tf.float32) * tf.square(weights)
    total = tf.reduce_sum(votes, axis=1, keepdims=True)
    voted = tf.where(total > 0, tf.minimum(votes @ boxes / total, 1.0), kept)
    return tf.concat([voted[:-1], found.boxes[sure:]], axis=0)


def demote_second_guesses(found: Detections, threshold: tf.Tensor | float) -> Detections:
    """Another name for an object that is already found stays in the list, since mAP counts the
    times that it is right. Its score falls below the threshold, whichever that is."""
    boxes, scores, labels = found
    first = maxima(boxes, scores, _SAME_OBJECT_IOU)
    is_first = tf.scatter_nd(first[:, None], tf.ones_like(first), tf.shape(scores)) > 0
    # This keeps their order, and leaves low scores almost as they are.
    squeezed = scores / tf.sqrt(1 + tf.square(scores / _SECOND_GUESS_CEILING))
    scores = tf.where(is_first, scores, tf.minimum(squeezed, 0.999 * threshold))
    count = _count(scores > _MIN_SCORE)
    scores, order = tf.math.top_k(scores, count)
    return Detections(tf.gather(boxes, order), scores, tf.gather(labels, order))


def padded(found: Detections) -> Detections:
    return Detections(*map(_padded, found))


def _padded(rows: tf.Tensor) -> tf.Tensor:
    rows = rows[:MAX_DETECTIONS]
    padding = [(0, MAX_DETECTIONS - tf.shape(rows)[0]), *[(0, 0)] * (len(rows.shape) - 1)]
    return tf.reshape(tf.pad(rows, padding), (MAX_DETECTIONS, *rows.shape[1:]))
