"""A feature pyramid (Lin et al. 2017) on MobileNet, from stride 8, which finds small objects.

Its finest level also reads the features at stride 4 and the colours.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.mobilenet import MobileNet
from shelfsight.trainer_module.models.layers.convolution import Convolution

STRIDES = (8, 16, 32)
WIDTHS = (48, 96, 128)
WIDE_CHANNELS = MobileNet.CHANNELS[-1]
_DETAIL_CHANNELS = 2 * 2 * MobileNet.CHANNELS[0] + 4 * 4 * 3


class Features(NamedTuple):
    levels: list[tf.Tensor]  # From the finest.
    wide: tf.Tensor  # The backbone's last map, which says best what an object is.


class PyramidLevel(keras.layers.Layer):
    """One map: a backbone's features with those from the level above, and two residual blocks."""

    def __init__(self, index: int, channels: int | None = None) -> None:
        super().__init__()
        name, width = f"stride{STRIDES[index]}", WIDTHS[index]
        self.lateral = Convolution(
            f"{name}.lateral", (1, channels or MobileNet.CHANNELS[index + 1], width)
        )
        if index == 0:
            self.detail = Convolution(f"{name}.detail", (1, _DETAIL_CHANNELS, width), 0.7)
        if index + 1 < len(WIDTHS):
            self.from_above = Convolution(f"{name}.above", (1, WIDTHS[index + 1], width), 0.5)
        self.selectors = [
            Convolution(f"{name}.select{n}", (1, width, width), 1.4, activation="relu")
            for n in (1, 2)
        ]
        self.filters = [
            Convolution(f"{name}.filter{n}", (5, 1, width), activation="relu") for n in (1, 2)
        ]
        self.mixers = [Convolution(f"{name}.mix{n}", (1, width, width), 0.5) for n in (1, 2)]
        self.built = True

    def call(
        self, features: tf.Tensor, above: tf.Tensor | None, detail: tf.Tensor | None
    ) -> tf.Tensor:
        x = self.lateral(features)
        if hasattr(self, "detail"):
            x += self.detail(detail)
        if above is not None:
            x += resized(self.from_above(above), x, "nearest")
        for select, spatial_filter, mix in zip(
            self.selectors, self.filters, self.mixers, strict=True
        ):
            x += mix(spatial_filter(select(x)))
        return x


class MobilePyramid(keras.layers.Layer):
    def __init__(self, levels: Sequence[PyramidLevel] = ()) -> None:
        super().__init__()
        self.mobilenet = MobileNet()
        self.levels = list(levels or map(PyramidLevel, range(len(STRIDES))))
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> Features:
        fine, *maps = self.mobilenet(images)
        features = [normalized(x) for x in maps]
        detail = tf.concat([normalized(_in_blocks(fine, 2)), _colours(images)], axis=-1)
        return Features(top_down(self.levels, features, detail), features[-1])


def top_down(
    levels: Sequence[PyramidLevel], features: list[tf.Tensor], detail: tf.Tensor | None = None
) -> list[tf.Tensor]:
    x, maps = None, []
    for level, own in reversed(list(zip(levels, features, strict=True))):
        x = level(own, above=x, detail=detail)
        # Not Relu, which TensorFlow fuses into the sum although x has another reader. Its
        # optimizer then fails, and leaves the whole graph unfused.
        maps.append(tf.maximum(x, 0.0))
    return maps[::-1]


def cells_per_side(input_size: int) -> list[int]:
    return [math.ceil(input_size / stride) for stride in STRIDES]


def normalized(x: tf.Tensor) -> tf.Tensor:
    """Gives each cell a mean square of 1, so that the next layer's input keeps its scale."""
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=-1, keepdims=True) + 1e-4)


def resized(x: tf.Tensor, like: tf.Tensor, method: str) -> tf.Tensor:
    if x.shape[1:3] == like.shape[1:3]:
        return x
    return tf.cast(tf.image.resize(x, like.shape[1:3], method), x.dtype)


def _colours(images: tf.Tensor) -> tf.Tensor:
    """For each cell of stride 8, its colours at 4x4 places."""
    return _in_blocks(tf.nn.avg_pool2d(images, 2, 2, "SAME") / 60 - 2, 4)


def _in_blocks(x: tf.Tensor, side: int) -> tf.Tensor:
    missing = -x.shape[1] % side
    return tf.nn.space_to_depth(tf.pad(x, [(0, 0), (0, missing), (0, missing), (0, 0)]), side)
