"""What training and export ask of a model, and helpers for its losses."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import keras
import tensorflow as tf

Losses = dict[str, tf.Tensor]


class LabelledBoxes(NamedTuple):
    """Boxes are `ymin, xmin, ymax, xmax` from 0 to 1. Label 0 is padding, or the background."""

    boxes: tf.Tensor  # [..., boxes, 4]
    labels: tf.Tensor  # [..., boxes]


class Candidates(NamedTuple):
    """What suppression chooses from. Their number is fixed."""

    boxes: tf.Tensor  # [N, candidates, 4]
    scores: tf.Tensor  # [N, candidates, classes], from 0 to 1.


class Detector(Protocol):
    """A Keras layer with these two methods, made by a call with `class_count` and `input_size`.

    Images are float32 RGB from 0 to 255, as `[N, input_size, input_size, 3]`.

    It may also have `freeze(images)`, which gives the images and the features of layers that
    never learn. Training then calls that ahead of the steps, and hands its result to `losses`.
    """

    weights: list[keras.Variable]
    variables: list[keras.Variable]  # The weights, and the states of random generators.

    def losses(self, images: tf.Tensor, truth: LabelledBoxes) -> Losses:
        """Named scalars, each a mean over this batch. Training lowers their sum."""

    def candidates(self, images: tf.Tensor) -> Candidates: ...


def normalizer(counted: tf.Tensor) -> tf.Tensor:
    """What to divide a summed loss by: the count of nonzero entries, and at least 1.

    It is the mean over the replicas, so that how a batch is divided among them changes nothing.
    """
    replica = tf.distribute.get_replica_context()
    total = replica.all_reduce("SUM", tf.math.count_nonzero(counted, dtype=tf.float32))
    return tf.maximum(total, 1.0) / replica.num_replicas_in_sync


def match_each_image(
    match: Callable[..., LabelledBoxes], truth: LabelledBoxes, *rows: tf.Tensor
) -> LabelledBoxes:
    """Calls `match` with each image's truth, unpadded, and with its part of each of `rows`."""

    def of_one(image: tuple[LabelledBoxes, tuple]) -> LabelledBoxes:
        (boxes, labels), own_rows = image
        count = tf.math.count_nonzero(labels, dtype=tf.int32)
        return match(LabelledBoxes(boxes[:count], labels[:count]), *own_rows)

    images = truth, tuple(map(tf.stop_gradient, rows))
    return tf.map_fn(of_one, images, fn_output_signature=LabelledBoxes(tf.float32, tf.int32))
