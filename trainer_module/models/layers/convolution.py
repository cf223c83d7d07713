"""A convolution with its activation, padded as the published networks are."""

from typing import Literal

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.layers import winograd
from shelfsight.trainer_module.models.layers.activations import biased_hard_swish, hard_swish

Activation = Literal["relu", "hard_swish"] | None


class Convolution(keras.layers.Layer):
    """`shape` is side, inputs, outputs; one input means depthwise.

    The kernel starts at random, with a deviation of `gain` / √(its inputs), or at zero in a layer
    that waits for published weights. The weights are `NAME.kernel` and `NAME.bias`.
    """

    def __init__(
        self,
        name: str,
        shape: tuple[int, int, int],
        gain: float = 1.0,
        bias: float | np.ndarray = 0.0,
        *,
        stride: int = 1,
        dilation: int = 1,
        padded: bool = True,
        activation: Activation = None,
        pretrained: bool = False,
        trainable: bool = True,
    ) -> None:
        super().__init__(name=name, trainable=trainable)
        self.stride, self.dilation = stride, dilation
        self.padded, self.activation = padded, activation
        side, inputs, outputs = shape
        kernel = np.zeros((side, *shape), np.float32)
        if not pretrained:
            random = np.random.Generator(np.random.get_bit_generator())
            size = np.float32((side * side * inputs) ** -0.5)
            kernel = random.standard_normal(kernel.shape, np.float32) * size * np.float32(gain)
        self.kernel = self._weight("kernel", kernel)
        self.bias = self._weight("bias", np.full(outputs, bias, np.float32))
        self.built = True

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        kernel, bias = tf.cast(self.kernel.value, x.dtype), tf.cast(self.bias.value, x.dtype)
        side, _, inputs, outputs = kernel.shape
        if training and self.padded and self.stride == 1 and winograd.pays_off(x, kernel):
            x = winograd.convolve(x, kernel, self.dilation)
        elif training and self.trainable and side == self.stride == 1 and inputs > 1:
            # Its gradient is faster as a product.
            product = tf.reshape(x, [-1, inputs]) @ tf.reshape(kernel, [inputs, outputs])
            x = tf.reshape(product, [-1, *x.shape[1:3], outputs])
        else:
            x = self._convolve(x, kernel)
        if self.activation == "hard_swish" and training:
            return biased_hard_swish(x, bias)
        x = tf.nn.bias_add(x, bias)
        if self.activation == "hard_swish":
            return hard_swish(x)
        return tf.nn.relu(x) if self.activation == "relu" else x

    def _weight(self, part: str, start: np.ndarray) -> keras.Variable:
        initializer = keras.initializers.Constant(start)
        return self.add_weight(start.shape, initializer, name=f"{self.name}.{part}")

    def _convolve(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        side, _, inputs, outputs = kernel.shape
        padding = "SAME" if self.padded and self.stride == 1 else "VALID"
        if self.padded and self.stride > 1:
            # SAME pads unevenly, unlike the published networks, and oneDNN aborts the process
            # on a convolution's own explicit padding.
            x = _padded(x, side // 2)
        if self.dilation > 1:
            return tf.nn.atrous_conv2d(x, kernel, self.dilation, padding)
        strides = [1, self.stride, self.stride, 1]
        if inputs == 1:
            depthwise = tf.reshape(kernel, [side, side, outputs, 1])
            return tf.nn.depthwise_conv2d(x, depthwise, strides, padding)
        return tf.nn.conv2d(x, kernel, strides, padding)


def _padded(x: tf.Tensor, margin: int) -> tf.Tensor:
    _, height, width, channels = x.shape
    if channels > 3:
        return tf.pad(x, [(0, 0), (margin,) * 2, (margin,) * 2, (0, 0)])
    # Copying whole rows is much faster than copying pixels.
    rows = tf.reshape(x, (-1, height, width * channels))
    rows = tf.pad(rows, [(0, 0), (margin,) * 2, (margin * channels,) * 2])
    return tf.reshape(rows, (-1, height + 2 * margin, width + 2 * margin, channels))
