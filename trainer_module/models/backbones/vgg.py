"""VGG16 with the further layers of the SSD paper (Liu et al. 2016)."""

import math

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.timm import centred, convolution_arrays
from shelfsight.trainer_module.models.layers.convolution import Convolution
from shelfsight.trainer_module.models.trained import Arrays

CHANNELS = (512, 1024, 512, 256, 256, 256)
_CONV4_3_SCALE = 20
_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # timm's numbers of layers.
_STAGE_WIDTHS = (3, 64, 128, 256, 512, 512)  # From the image's.
_LAST_FROZEN_STAGE = 2
_RELU_GAIN = math.sqrt(2)  # Or the features fade on their way through the eight new layers.


class SsdVgg(keras.layers.Layer):
    """Gives six maps, of 38, 19, 10, 5, 3 and 1 cells for an image of 300 pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = [_stage(number) for number in range(1, len(_STAGES) + 1)]
        scale = keras.initializers.Constant(_CONV4_3_SCALE)
        self.scale = self.add_weight((1, 1, 1, CHANNELS[0]), scale, name="conv4_3_scale.kernel")
        self.conv6 = Convolution(
            "conv6", (3, 512, 1024), dilation=6, activation="relu", pretrained=True
        )
        self.conv7 = Convolution("conv7", (1, 1024, 1024), activation="relu", pretrained=True)
        self.extras = [_extra_stage(level) for level in range(2, len(CHANNELS))]
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> list[tf.Tensor]:
        x = centred(images)
        for stage in self.stages[:3]:
            x = tf.nn.max_pool2d(_through(stage, x), 2, 2, "SAME")
        x = _through(self.stages[3], x)
        maps = [tf.math.l2_normalize(x, axis=-1) * self.scale.value]
        x = _through(self.stages[4], tf.nn.max_pool2d(x, 2, 2, "SAME"))
        maps.append(self.conv7(self.conv6(tf.nn.max_pool2d(x, 3, 1, "SAME"))))
        for stage in self.extras:
            maps.append(_through(stage, maps[-1]))
        return maps


def from_timm(published: Arrays) -> Arrays:
    """conv6 and conv7 are the two fully connected layers, subsampled as in the SSD paper."""

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return published[f"{name}.weight"], published[f"{name}.bias"]

    arrays: Arrays = {}
    for stage, indices in enumerate(_STAGES, 1):
        for number, index in enumerate(indices, 1):
            name = f"conv{stage}_{number}"
            arrays |= convolution_arrays(name, *pair(f"features.{index}"), index == 0)
    kernel, bias = pair("pre_logits.fc1")
    arrays |= convolution_arrays("conv6", kernel[::4, :, ::3, ::3], bias[::4])
    kernel, bias = pair("pre_logits.fc2")
    return arrays | convolution_arrays("conv7", kernel[::4, ::4], bias[::4])


def _stage(number: int) -> list[Convolution]:
    before, width = _STAGE_WIDTHS[number - 1 : number + 1]
    return [
        Convolution(
            f"conv{number}_{n + 1}",
            (3, width if n else before, width),
            activation="relu",
            pretrained=True,
            trainable=number > _LAST_FROZEN_STAGE,
        )
        for n in range(len(_STAGES[number - 1]))
    ]


def _extra_stage(level: int) -> list[Convolution]:
    """conv8 and conv9 halve the map; conv10 and conv11 shrink it by leaving it unpadded."""
    name, width, halves = f"conv{level + 6}", CHANNELS[level], level < 4
    narrow, wide = (1, CHANNELS[level - 1], width // 2), (3, width // 2, width)
    stride = 2 if halves else 1
    return [
        Convolution(f"{name}_1", narrow, _RELU_GAIN, activation="relu"),
        Convolution(f"{name}_2", wide, _RELU_GAIN, stride=stride, padded=halves, activation="relu"),
    ]


def _through(layers: list[Convolution], x: tf.Tensor) -> tf.Tensor:
    for layer in layers:
        x = layer(x)
    return x
