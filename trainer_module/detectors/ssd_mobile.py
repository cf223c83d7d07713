"""The default detector: an SSD on MobileNetV3-Large that trains on a laptop.

A pyramid from stride 8 finds small objects. Its finest level also reads the features at stride 4
and the colours, and classes are read straight from the backbone's widest features. A score is one
quality, which learns the box's IoU, times a softmax of classes.
"""

import math

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.boxes import generalized_iou, iou, sizes
from shelfsight.trainer_module.detectors.convolution import LayerSource
from shelfsight.trainer_module.detectors.default_boxes import grid
from shelfsight.trainer_module.detectors.detector import Detector, Outputs, Targets, join_levels
from shelfsight.trainer_module.detectors.matching import match_by_merit
from shelfsight.trainer_module.detectors.mobilenet import MobileNet
from shelfsight.trainer_module.inputs.augmentation import Style
from shelfsight.trainer_module.inputs.windows import jittered_window

STRIDES = (8, 16, 32)
WIDTHS = (48, 96, 128)
DETAIL_CHANNELS = 2 * 2 * MobileNet.CHANNELS[0] + 4 * 4 * 3
BOX_SIDE_IN_CELLS = 5
OFFSET_UNIT = 0.25  # Of a default box's side.
BACKBONE_PACE, HEAD_PACE = 4.0, 8.0
QUALITY_AT_START = 0.01
LABEL_SMOOTHING = 0.05


class Level(keras.layers.Layer):
    """One map of the pyramid: its features with those from above, and its predictions."""

    def __init__(self, source: LayerSource, index: int, class_count: int) -> None:
        super().__init__()
        name, width, pace = f"stride{STRIDES[index]}", WIDTHS[index], HEAD_PACE
        channels = MobileNet.CHANNELS[index + 1]
        self.lateral = source.new(f"{name}.lateral", (1, channels, width), pace)
        if index == 0:
            self.detail = source.new(f"{name}.detail", (1, DETAIL_CHANNELS, width), pace, 0.7)
        if index + 1 < len(WIDTHS):
            self.from_above = source.new(f"{name}.above", (1, WIDTHS[index + 1], width), pace, 0.5)
        self.selectors = [
            source.new(f"{name}.select{n}", (1, width, width), pace, 1.4, activation="relu")
            for n in (1, 2)
        ]
        self.filters = [
            source.new(f"{name}.filter{n}", (5, 1, width), pace, activation="relu") for n in (1, 2)
        ]
        self.mixers = [source.new(f"{name}.mix{n}", (1, width, width), pace, 0.5) for n in (1, 2)]
        self.offsets = source.new(f"{name}.offsets", (1, width, 4), pace / 2, 0.01, predicts=True)
        prior = np.array([math.log(QUALITY_AT_START), *[0] * class_count])
        shape = (1, width, 1 + class_count)
        self.logits = source.new(f"classes.{name}", shape, pace, 0.01, prior, predicts=True)
        self.built = True

    def call(
        self, features: tf.Tensor, above: tf.Tensor | None, detail: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        x = self.lateral(features)
        if hasattr(self, "detail"):
            x += self.detail(detail)
        if above is not None:
            x += _resized(self.from_above(above), x, "nearest")
        for select, spatial_filter, mix in zip(
            self.selectors, self.filters, self.mixers, strict=True
        ):
            x += mix(spatial_filter(select(x)))
        # Not Relu, which TensorFlow fuses into the sum although x has another reader. Its
        # optimizer then fails, and leaves the whole graph unfused.
        active = tf.maximum(x, 0.0)
        return x, self.offsets(active), self.logits(active)


class SsdMobile(Detector):
    augmentation = Style(jittered_window, color_strength=0.5, mosaic_share=0.4, plain_ending=0.2)
    suppression_iou = 0.45
    voting_iou = 0.65

    def __init__(self, source: LayerSource, class_count: int, input_size: int) -> None:
        super().__init__(source, class_count, input_size)
        self.backbone = MobileNet(source, BACKBONE_PACE)
        self.levels = [Level(source, index, class_count) for index in range(len(STRIDES))]
        wide = (1, MobileNet.CHANNELS[-1], 1 + class_count)
        self.wide_logits = source.new("classes.wide", wide, HEAD_PACE, 0.01, predicts=True)
        cells = [math.ceil(input_size / stride) for stride in STRIDES]
        self.default_boxes = np.concatenate(
            [grid(n, 1 / n, [(BOX_SIDE_IN_CELLS / n, BOX_SIDE_IN_CELLS / n)]) for n in cells]
        )
        self.offset_units = OFFSET_UNIT * np.tile(sizes(self.default_boxes), 2)

    def call(self, images: tf.Tensor) -> Outputs:
        fine, *maps = self.backbone(images)
        features, detail = [_normalized(x) for x in maps], _detail(fine, images)
        # The wide branch says what an object is; where it is, each level says alone.
        wide = self.wide_logits(features[-1]) * [0, *[1] * self.class_count]
        above, offsets, logits = None, [], []
        for level, x in reversed(list(zip(self.levels, features, strict=True))):
            above, level_offsets, level_logits = level(x, above=above, detail=detail)
            offsets.append(level_offsets)
            logits.append(level_logits + _resized(wide, level_logits, "bilinear"))
        return join_levels(offsets[::-1], 4), join_levels(logits[::-1], 1 + self.class_count)

    def match(self, boxes: tf.Tensor, labels: tf.Tensor, outputs: Outputs) -> Targets:
        offsets, logits = outputs
        guesses, confidence = self._boxes(offsets), tf.sigmoid(logits[:, 0])
        return match_by_merit(boxes, labels, self.default_boxes, guesses, confidence)

    def losses_of(self, outputs: Outputs, targets: Targets) -> dict[str, tf.Tensor]:
        offsets, logits = outputs
        matched = tf.where(targets.labels > 0)
        found = tf.gather_nd(self._boxes(offsets), matched)
        truth = tf.gather_nd(targets.boxes, matched)

        quality_logits = logits[..., 0]
        shape = tf.shape(quality_logits, tf.int64)
        overlap = tf.stop_gradient(iou(found, truth))
        quality = tf.scatter_nd(matched, overlap, shape)
        focus = tf.square(quality - tf.sigmoid(quality_logits))
        surprise = tf.nn.sigmoid_cross_entropy_with_logits(quality, quality_logits)

        classes = tf.one_hot(tf.gather_nd(targets.labels, matched) - 1, self.class_count)
        classes += LABEL_SMOOTHING * (1 / self.class_count - classes)
        log_chances = tf.nn.log_softmax(tf.gather_nd(logits, matched)[:, 1:])
        return {
            # Good boxes count more: they are the ones that suppression keeps.
            "box": 6 * tf.reduce_sum((overlap + 0.1) * (1 - generalized_iou(found, truth))),
            "quality": 2 * tf.reduce_sum(focus * surprise),
            "class": -0.5 * tf.reduce_sum(classes * log_chances),
        }

    def decode(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        offsets, logits = outputs
        return self._boxes(offsets), tf.sigmoid(logits[..., :1]) * tf.nn.softmax(logits[..., 1:])

    def _boxes(self, offsets: tf.Tensor) -> tf.Tensor:
        """Offsets move the four edges. Sorting them keeps a box from turning inside out."""
        first, second = tf.split(offsets * self.offset_units + self.default_boxes, 2, axis=-1)
        return tf.concat([tf.minimum(first, second), tf.maximum(first, second)], axis=-1)


def _detail(fine: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    """For each cell of stride 8, its 2x2 features of stride 4 and its colours at 4x4 places."""
    colours = tf.nn.avg_pool2d(images, 2, 2, "SAME") / 60 - 2
    return tf.concat([_normalized(_in_blocks(fine, 2)), _in_blocks(colours, 4)], axis=-1)


def _in_blocks(x: tf.Tensor, side: int) -> tf.Tensor:
    missing = -x.shape[1] % side
    return tf.nn.space_to_depth(tf.pad(x, [(0, 0), (0, missing), (0, missing), (0, 0)]), side)


def _normalized(x: tf.Tensor) -> tf.Tensor:
    """Gives each cell a mean square of 1, so that the head's input keeps its scale."""
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=-1, keepdims=True) + 1e-4)


def _resized(x: tf.Tensor, like: tf.Tensor, method: str) -> tf.Tensor:
    if x.shape[1:3] == like.shape[1:3]:
        return x
    return tf.cast(tf.image.resize(x, like.shape[1:3], method), x.dtype)
