"""MobileNetV3-Large (Howard et al. 2019), with timm's names and with its batch norms folded."""

from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.timm import centred, convolution_arrays
from shelfsight.trainer_module.models.layers.activations import hard_sigmoid
from shelfsight.trainer_module.models.layers.convolution import Activation, Convolution
from shelfsight.trainer_module.models.trained import Arrays


class Block(NamedTuple):
    side: int
    expanded: int
    squeezed: int  # 0 in a block with no squeeze-and-excitation.
    outputs: int
    stride: int
    activation: Activation


_BLOCKS = {
    "blocks.1.0": Block(3, 64, 0, 24, 2, "relu"),
    "blocks.1.1": Block(3, 72, 0, 24, 1, "relu"),
    "blocks.2.0": Block(5, 72, 24, 40, 2, "relu"),
    "blocks.2.1": Block(5, 120, 32, 40, 1, "relu"),
    "blocks.2.2": Block(5, 120, 32, 40, 1, "relu"),
    "blocks.3.0": Block(3, 240, 0, 80, 2, "hard_swish"),
    "blocks.3.1": Block(3, 200, 0, 80, 1, "hard_swish"),
    "blocks.3.2": Block(3, 184, 0, 80, 1, "hard_swish"),
    "blocks.3.3": Block(3, 184, 0, 80, 1, "hard_swish"),
    "blocks.4.0": Block(3, 480, 120, 112, 1, "hard_swish"),
    "blocks.4.1": Block(3, 672, 168, 112, 1, "hard_swish"),
    "blocks.5.0": Block(5, 672, 168, 160, 2, "hard_swish"),
    "blocks.5.1": Block(5, 960, 240, 160, 1, "hard_swish"),
    "blocks.5.2": Block(5, 960, 240, 160, 1, "hard_swish"),
}
_LAST_FROZEN_BLOCK = "blocks.3.0"  # All that reads a map finer than stride 16: large, and general.
_BATCH_NORM_EPSILON = 1e-5

_learning = partial(Convolution, pretrained=True)
_frozen = partial(Convolution, pretrained=True, trainable=False)


class InvertedResidual(keras.layers.Layer):
    """Only the two 1x1 convolutions learn. The other layers' updates are dear on a CPU."""

    def __init__(self, name: str, inputs: int, block: Block) -> None:
        super().__init__(name=name)
        side, wide, narrow, outputs, stride, activation = block
        pointwise = _learning if name > _LAST_FROZEN_BLOCK else _frozen
        self.expand = pointwise(f"{name}.conv_pw", (1, inputs, wide), activation=activation)
        self.filter = _frozen(
            f"{name}.conv_dw", (side, 1, wide), stride=stride, activation=activation
        )
        self.project = pointwise(f"{name}.conv_pwl", (1, wide, outputs))
        self.gated = narrow > 0
        if self.gated:
            self.squeeze = _frozen(f"{name}.se.conv_reduce", (1, wide, narrow), activation="relu")
            self.excite = _frozen(f"{name}.se.conv_expand", (1, narrow, wide))
        self.built = True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = self.filter(self.expand(x))
        if self.gated:
            y *= hard_sigmoid(self.excite(self.squeeze(tf.reduce_mean(y, (1, 2), keepdims=True))))
        y = self.project(y)
        return x + y if x.shape[1:] == y.shape[1:] else y


class MobileNet(keras.layers.Layer):
    """Gives the features at strides 4, 8, 16 and 32."""

    CHANNELS = (24, 40, 112, 960)

    def __init__(self) -> None:
        super().__init__()
        self.stem = _frozen("conv_stem", (3, 3, 16), stride=2, activation="hard_swish")
        self.first_filter = _frozen("blocks.0.0.conv_dw", (3, 1, 16), activation="relu")
        self.first_project = _frozen("blocks.0.0.conv_pw", (1, 16, 16))
        inputs = [16, *(block.outputs for block in _BLOCKS.values())]
        self.blocks = list(map(InvertedResidual, _BLOCKS, inputs, _BLOCKS.values()))
        self.last = _learning("blocks.6.0.conv", (1, inputs[-1], 960), activation="hard_swish")
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> list[tf.Tensor]:
        x = self.stem(centred(images))
        x += self.first_project(self.first_filter(x))
        after = {}
        for block in self.blocks:
            x = after[block.name] = block(x)
        return [after["blocks.1.1"], after["blocks.2.2"], after["blocks.4.1"], self.last(x)]


def from_timm(published: Arrays) -> Arrays:
    """Folds each batch norm into its convolution, so its statistics stay those of ImageNet."""
    arrays: Arrays = {}
    for key, kernel in published.items():
        if kernel.ndim != 4 or key.startswith("conv_head"):
            continue
        name = key.removesuffix(".weight")
        if ".se." in name:
            arrays |= convolution_arrays(name, kernel, published[f"{name}.bias"])
            continue
        block, _, part = name.rpartition(".")
        expands = f"{block}.conv_pwl.weight" in published
        order = ["conv_pw", "conv_dw", "conv_pwl"] if expands else ["conv_dw", "conv_pw"]
        norm = f"{block}.bn{order.index(part) + 1 if part in order else 1}".lstrip(".")
        deviation = np.sqrt(published[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        scale = published[f"{norm}.weight"] / deviation
        bias = published[f"{norm}.bias"] - published[f"{norm}.running_mean"] * scale
        kernel = kernel * scale[:, None, None, None]
        arrays |= convolution_arrays(name, kernel, bias, name == "conv_stem")
    return arrays
