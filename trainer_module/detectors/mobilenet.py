"""MobileNetV3-Large. The layers' sizes come with the weights, whose names are timm's."""

import keras
import tensorflow as tf

from shelfsight.trainer_module.detectors.activations import hard_sigmoid
from shelfsight.trainer_module.detectors.convolution import Activation, LayerSource, centred

# The blocks of each stage, the stride of its first, and the activation.
_STAGES: dict[int, tuple[int, int, Activation]] = {
    1: (2, 2, "relu"),
    2: (3, 2, "relu"),
    3: (4, 2, "hard_swish"),
    4: (2, 1, "hard_swish"),
    5: (3, 2, "hard_swish"),
}
_LAST_FROZEN_BLOCK = (3, 0)  # All that reads a map finer than stride 16: large, and general.


class InvertedResidual(keras.layers.Layer):
    """Only the two 1x1 convolutions learn. The other layers' updates are dear on a CPU."""

    def __init__(
        self, source: LayerSource, name: str, pace: float, stride: int, activation: Activation
    ) -> None:
        super().__init__(name=name)
        self.expand = source.stored(f"{name}.conv_pw", pace, activation=activation)
        self.filter = source.stored(f"{name}.conv_dw", 0, stride=stride, activation=activation)
        self.project = source.stored(f"{name}.conv_pwl", pace)
        self.gated = f"{name}.se.conv_reduce.kernel" in source.arrays
        if self.gated:
            self.squeeze = source.stored(f"{name}.se.conv_reduce", 0, activation="relu")
            self.excite = source.stored(f"{name}.se.conv_expand", 0)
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

    def __init__(self, source: LayerSource, pace: float) -> None:
        super().__init__()
        self.stem = source.stored("conv_stem", 0, stride=2, activation="hard_swish")
        self.first_filter = source.stored("blocks.0.0.conv_dw", 0, activation="relu")
        self.first_project = source.stored("blocks.0.0.conv_pw", 0)
        self.blocks = [
            InvertedResidual(
                source,
                f"blocks.{stage}.{block}",
                pace if (stage, block) > _LAST_FROZEN_BLOCK else 0,
                stride if block == 0 else 1,
                activation,
            )
            for stage, (blocks, stride, activation) in _STAGES.items()
            for block in range(blocks)
        ]
        self.last = source.stored("blocks.6.0.conv", pace, activation="hard_swish")
        self.built = True

    def call(self, images: tf.Tensor) -> list[tf.Tensor]:
        x = self.stem(centred(images))
        x += self.first_project(self.first_filter(x))
        after = {}
        for block in self.blocks:
            x = after[block.name] = block(x)
        return [after["blocks.1.1"], after["blocks.2.2"], after["blocks.4.1"], self.last(x)]
