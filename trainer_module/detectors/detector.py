"""What every detector offers: its network, targets and losses, and its detections."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.detectors.convolution import Convolution, LayerSource
from shelfsight.trainer_module.detectors.suppression import Detections, suppress
from shelfsight.trainer_module.inputs.augmentation import Style
from shelfsight.trainer_module.weights.imagenet import Arrays


class Truth(NamedTuple):
    """The labelled boxes of a batch, padded with zeros."""

    boxes: tf.Tensor
    labels: tf.Tensor


class Targets(NamedTuple):
    """What each default box should become. Label 0 is the background, and has no box."""

    boxes: tf.Tensor  # [..., default boxes, 4]
    labels: tf.Tensor  # [..., default boxes]


Outputs = tuple[tf.Tensor, tf.Tensor]
"""Offsets `[N, default boxes, 4]` and logits `[N, default boxes, 1 + classes]`."""


class Detector(keras.layers.Layer):
    """Takes RGB from 0 to 255. Boxes are `ymin, xmin, ymax, xmax` from 0 to 1 throughout."""

    augmentation: Style
    suppression_iou: float
    voting_iou: float | None = None
    default_boxes: np.ndarray

    def __init__(self, source: LayerSource, class_count: int, input_size: int) -> None:
        super().__init__()
        self.class_count = class_count
        self.input_size = input_size
        self.built = True

    def call(self, images: tf.Tensor) -> Outputs:
        raise NotImplementedError

    def match(self, boxes: tf.Tensor, labels: tf.Tensor, outputs: Outputs) -> Targets:
        """The targets of one image, which may have no box, given its rows of the outputs."""
        raise NotImplementedError

    def targets(self, truth: Truth, outputs: Outputs) -> Targets:
        def of_one(image: tuple[Truth, Outputs]) -> Targets:
            (boxes, labels), own_outputs = image
            count = tf.math.count_nonzero(labels, dtype=tf.int32)
            return self.match(boxes[:count], labels[:count], own_outputs)

        images = truth, tuple(map(tf.stop_gradient, outputs))
        return tf.map_fn(of_one, images, fn_output_signature=Targets(tf.float32, tf.int32))

    def losses_of(self, outputs: Outputs, targets: Targets) -> dict[str, tf.Tensor]:
        """Sums over the batch. The caller divides by the matched default boxes of all replicas."""
        raise NotImplementedError

    def decode(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Boxes `[N, default boxes, 4]` and scores `[N, default boxes, classes]`."""
        raise NotImplementedError

    def candidates(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.decode(self(tf.cast(images, tf.float32)))

    def choose(self, boxes: tf.Tensor, scores: tf.Tensor) -> Detections:
        return tf.map_fn(
            lambda one: suppress(one[0], one[1], self.suppression_iou, self.voting_iou),
            (boxes, scores),
            fn_output_signature=Detections(tf.float32, tf.float32, tf.int32),
        )

    def arrays(self) -> Arrays:
        """The present weights, from which a `LayerSource` builds the same network."""
        return {name: a for layer in self.convolutions() for name, a in layer.arrays().items()}

    def convolutions(self) -> list[Convolution]:
        return [layer for layer in self._flatten_layers() if isinstance(layer, Convolution)]


def join_levels(levels: list[tf.Tensor], depth: int) -> tf.Tensor:
    """Feature maps `[N, h, w, k * depth]` as float32 `[N, default boxes, depth]`."""
    rows = [tf.reshape(x, [-1, np.prod(x.shape[1:]) // depth, depth]) for x in levels]
    return tf.cast(tf.concat(rows, axis=1), tf.float32)
