"""The network and suppression as LiteRT files, which run faster than they do in TensorFlow."""

import logging
from collections.abc import Callable, Sequence

import tensorflow as tf

from shelfsight.trainer_module.models.detector import Candidates
from shelfsight.trainer_module.models.suppression import Detections, padded, suppress_one


def convert(candidates: Callable[[tf.Tensor], Candidates], side: int) -> bytes | None:
    """None if LiteRT's builtin ops can't express the network. TensorFlow then serves it."""
    try:
        return converted(lambda pixels: tf.concat(candidates(pixels), -1), [(1, side, side, 3)])
    except Exception as error:  # TensorFlow does not export the class of its ConverterError.
        logging.warning("The model gets no LiteRT file: %s", error)
        return None


def convert_suppression(shapes: Sequence[Sequence[int]], voting_iou: float | None) -> bytes:
    """From boxes and scores of these shapes, and a threshold, to rows of box, score and label."""

    def rows(boxes: tf.Tensor, scores: tf.Tensor, threshold: tf.Tensor) -> tf.Tensor:
        boxes, scores, labels = suppressed(boxes, scores, voting_iou, threshold[0])
        return tf.concat([boxes, scores[:, None], tf.cast(labels, tf.float32)[:, None]], axis=1)

    return converted(rows, [*shapes, [1]])


def suppressed(
    boxes: tf.Tensor, scores: tf.Tensor, voting_iou: float | None, threshold: tf.Tensor | float
) -> Detections:
    """`suppress` for a batch of one."""
    boxes, scores = with_sure_box(boxes, scores)
    return without_first(suppress_one(boxes[0], scores[0], voting_iou, threshold))


def with_sure_box(boxes: tf.Tensor, scores: tf.Tensor) -> Candidates:
    """Some of LiteRT's ops refuse empty tensors. A sure box of no size keeps all from being so."""
    sure = tf.one_hot([[0]], scores.shape[-1])
    return Candidates(tf.pad(boxes, [(0, 0), (1, 0), (0, 0)]), tf.concat([sure, scores], axis=1))


def without_first(found: Detections) -> Detections:
    return padded(Detections(*(rows[1:] for rows in found)))


def converted(network: Callable[..., tf.Tensor], shapes: Sequence[Sequence[int]]) -> bytes:
    traced = tf.function(network, autograph=False).get_concrete_function(
        *map(tf.TensorSpec, shapes)
    )
    # The other converter spends a second on freezing variables, of which there are none.
    return tf.compat.v1.lite.TFLiteConverter(
        traced.graph.as_graph_def(), traced.inputs, traced.outputs
    ).convert()
