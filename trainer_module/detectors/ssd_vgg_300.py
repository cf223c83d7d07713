"""SSD300 on VGG16, as in Liu et al. 2016."""

import math

import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.detectors import multibox
from shelfsight.trainer_module.detectors.convolution import Convolution, LayerSource, centred
from shelfsight.trainer_module.detectors.default_boxes import grid
from shelfsight.trainer_module.detectors.detector import Detector, Outputs, Targets, join_levels
from shelfsight.trainer_module.detectors.matching import match_by_overlap
from shelfsight.trainer_module.inputs.augmentation import Style
from shelfsight.trainer_module.inputs.windows import ssd_window

SIDE = 300
CELLS = (38, 19, 10, 5, 3, 1)
STEPS = (8, 16, 32, 64, 100, 300)
SIZES = (21, 45, 99, 153, 207, 261, 315)
ASPECTS = ((2,), (2, 3), (2, 3), (2, 3), (2,), (2,))
CHANNELS = (512, 1024, 512, 256, 256, 256)
CONV4_3_SCALE = 20
_LAYERS_PER_STAGE = (2, 2, 3, 3, 3)
_LAST_FROZEN_STAGE = 2
_RELU_GAIN = math.sqrt(2)  # Or the features fade on their way through the eight new layers.


def box_shapes(level: int) -> list[tuple[float, float]]:
    small, large = SIZES[level] / SIDE, math.sqrt(SIZES[level] * SIZES[level + 1]) / SIDE
    shapes = [(small, small), (large, large)]
    for stretch in map(math.sqrt, ASPECTS[level]):
        shapes += [(small / stretch, small * stretch), (small * stretch, small / stretch)]
    return shapes


class SsdVgg300(Detector):
    augmentation = Style(ssd_window, color_strength=1.0, mosaic_share=0.0, plain_ending=0.0)
    suppression_iou = 0.45
    default_boxes = np.concatenate(
        [grid(cells, STEPS[level] / SIDE, box_shapes(level)) for level, cells in enumerate(CELLS)]
    )

    def __init__(self, source: LayerSource, class_count: int, input_size: int) -> None:
        super().__init__(source, class_count, input_size)
        self.stages = [
            [
                source.stored(
                    f"conv{stage}_{n}", None if stage > _LAST_FROZEN_STAGE else 0, activation="relu"
                )
                for n in range(1, layers + 1)
            ]
            for stage, layers in enumerate(_LAYERS_PER_STAGE, 1)
        ]
        self.conv4_3_scale = source.scale("conv4_3_scale", CHANNELS[0], CONV4_3_SCALE)
        self.conv6 = source.stored("conv6", None, dilation=6, activation="relu")
        self.conv7 = source.stored("conv7", None, activation="relu")
        self.extras = [_extra_stage(source, level) for level in range(2, len(CELLS))]

        def heads(name: str, depth: int) -> list[Convolution]:
            return [
                source.new(
                    f"{name}.{n}",
                    (3, channels, len(box_shapes(n)) * depth),
                    None,
                    0.1,
                    predicts=True,
                )
                for n, channels in enumerate(CHANNELS)
            ]

        self.offset_heads = heads("offsets", 4)
        self.class_heads = heads("classes", 1 + class_count)

    def feature_maps(self, images: tf.Tensor) -> list[tf.Tensor]:
        x = centred(images)
        for stage in self.stages[:3]:
            x = tf.nn.max_pool2d(_through(stage, x), 2, 2, "SAME")
        x = _through(self.stages[3], x)
        maps = [self.conv4_3_scale(tf.math.l2_normalize(x, axis=-1))]
        x = _through(self.stages[4], tf.nn.max_pool2d(x, 2, 2, "SAME"))
        maps.append(self.conv7(self.conv6(tf.nn.max_pool2d(x, 3, 1, "SAME"))))
        for stage in self.extras:
            maps.append(_through(stage, maps[-1]))
        return maps

    def call(self, images: tf.Tensor) -> Outputs:
        maps = self.feature_maps(images)
        offsets = [head(x) for head, x in zip(self.offset_heads, maps, strict=True)]
        logits = [head(x) for head, x in zip(self.class_heads, maps, strict=True)]
        return join_levels(offsets, 4), join_levels(logits, 1 + self.class_count)

    def match(self, boxes: tf.Tensor, labels: tf.Tensor, outputs: Outputs) -> Targets:
        return match_by_overlap(boxes, labels, self.default_boxes)

    def losses_of(self, outputs: Outputs, targets: Targets) -> dict[str, tf.Tensor]:
        return multibox.losses(outputs, targets, self.default_boxes)

    def decode(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        offsets, logits = outputs
        return multibox.decode(offsets, self.default_boxes), tf.nn.softmax(logits)[..., 1:]


def _extra_stage(source: LayerSource, level: int) -> list[Convolution]:
    """conv8 and conv9 halve the map; conv10 and conv11 shrink it by leaving it unpadded."""
    name, width, halves = f"conv{level + 6}", CHANNELS[level], level < 4
    narrow, wide = (1, CHANNELS[level - 1], width // 2), (3, width // 2, width)
    stride = 2 if halves else 1
    return [
        source.new(f"{name}_1", narrow, None, _RELU_GAIN, activation="relu"),
        source.new(
            f"{name}_2", wide, None, _RELU_GAIN, stride=stride, padded=halves, activation="relu"
        ),
    ]


def _through(layers: list[Convolution], x: tf.Tensor) -> tf.Tensor:
    for layer in layers:
        x = layer(x)
    return x
