"""The one layer with weights. There is no batch norm, so replicas need share no statistics."""

from dataclasses import dataclass
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.detectors import winograd
from shelfsight.trainer_module.detectors.activations import biased_hard_swish, hard_swish
from shelfsight.trainer_module.weights.imagenet import PIXEL_MEAN, Arrays

Activation = Literal["relu", "hard_swish"] | None


class Convolution(keras.layers.Layer):
    """Each weight is `start + unit * change`, and only the change is a variable.

    The unit sets how fast one optimizer moves this layer, and weight decay pulls towards the
    start. With no units the layer is frozen, and its weights are constants of the graph.
    """

    def __init__(
        self,
        name: str,
        start: Arrays,
        units: dict[str, Any],
        stride: int = 1,
        dilation: int = 1,
        padded: bool = True,
        activation: Activation = None,
        predicts: bool = False,
    ) -> None:
        super().__init__(name=name)
        self.start, self.units = start, units
        self.stride, self.dilation = stride, dilation
        self.padded, self.activation = padded, activation
        self.is_hidden_matrix = start["kernel"].shape[2] > 1 and not predicts
        self.changes = {
            part: self.add_weight(
                name=part, shape=start[part].shape, initializer="zeros", autocast=False
            )
            for part in start
            if part in units
        }
        self.built = True

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        kernel = tf.cast(self._present("kernel"), x.dtype)
        if training and self.padded and self.stride == 1 and winograd.pays_off(x, kernel):
            x = winograd.convolve(x, kernel, self.dilation)
        else:
            x = self._convolve(x, kernel)
        if "bias" not in self.start:
            return x
        bias = tf.cast(self._present("bias"), x.dtype)
        if self.activation == "hard_swish" and training:
            return biased_hard_swish(x, bias)
        x = tf.nn.bias_add(x, bias)
        if self.activation == "hard_swish":
            return hard_swish(x)
        return tf.nn.relu(x) if self.activation == "relu" else x

    def arrays(self) -> Arrays:
        return {f"{self.name}.{part}": self._present(part).numpy() for part in self.start}

    def _present(self, part: str) -> tf.Tensor:
        start = tf.constant(self.start[part])
        if part not in self.changes:
            return start
        return start + tf.convert_to_tensor(self.changes[part]) * self.units[part]

    def _convolve(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        side, _, inputs, outputs = kernel.shape
        if side == 1 and inputs > 1 and self.changes:  # Its gradient is faster as a product.
            product = tf.reshape(x, [-1, inputs]) @ tf.reshape(kernel, [inputs, outputs])
            return tf.reshape(product, [-1, *x.shape[1:3], outputs])
        padding = "SAME" if self.padded and self.stride == 1 else "VALID"
        if self.padded and self.stride > 1:
            # SAME pads unevenly, unlike the published networks, and oneDNN aborts the process
            # on a convolution's own explicit padding.
            x = tf.pad(x, [(0, 0), (side // 2,) * 2, (side // 2,) * 2, (0, 0)])
        if self.dilation > 1:
            return tf.nn.atrous_conv2d(x, kernel, self.dilation, padding)
        strides = [1, self.stride, self.stride, 1]
        if inputs == 1:
            depthwise = tf.reshape(kernel, [side, side, outputs, 1])
            return tf.nn.depthwise_conv2d(x, depthwise, strides, padding)
        return tf.nn.conv2d(x, kernel, strides, padding)


def centred(images: tf.Tensor) -> tf.Tensor:
    """Subtracts ImageNet's mean colour; its deviation is folded into the first kernel."""
    row = np.tile(PIXEL_MEAN, (images.shape[2], 1))  # Broadcasting rows is faster than pixels.
    return images - tf.cast(row, images.dtype)


@dataclass
class LayerSource:
    """Makes layers from stored arrays. `pace` scales a layer's learning rate; None leaves it be."""

    arrays: Arrays
    trainable: bool = True
    seed: int = 0
    adaptation: float = 1.0  # Scales the pace of the published layers.

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)

    def stored(self, name: str, pace: float | None, **settings: Any) -> Convolution:
        """A published layer. Folded batch norm makes its filters differ a thousandfold in size,
        so each moves in proportion to its own."""
        start = self._start(name)
        size = np.sqrt(np.mean(np.square(start["kernel"]), axis=(0, 1, 2)))
        units = self._units(start, pace and pace * self.adaptation, size)
        return Convolution(name, start, units, **settings)

    def new(
        self,
        name: str,
        shape: tuple[int, int, int],
        pace: float | None,
        gain: float = 1.0,
        bias: float | np.ndarray = 0.0,
        **settings: Any,
    ) -> Convolution:
        """A layer that starts at random unless it is stored. `shape` is side, inputs, outputs;
        one input means depthwise."""
        side, inputs, outputs = shape
        size = np.float32((side * side * inputs) ** -0.5)
        kernel = self._random.standard_normal((side, side, inputs, outputs), np.float32)
        start = self._start(name) or {
            "kernel": kernel * size * np.float32(gain),
            "bias": np.full(outputs, bias, np.float32),
        }
        return Convolution(name, start, self._units(start, pace, size), **settings)

    def scale(self, name: str, channels: int, value: float) -> Convolution:
        """A learned factor for each channel."""
        start = self._start(name) or {"kernel": np.full((1, 1, 1, channels), value, np.float32)}
        return Convolution(name, start, self._units(start, None, 1.0))

    def _start(self, name: str) -> Arrays:
        keys = {part: f"{name}.{part}" for part in ("kernel", "bias")}
        return {part: self.arrays[key] for part, key in keys.items() if key in self.arrays}

    def _units(self, start: Arrays, pace: float | None, size: Any) -> dict[str, Any]:
        if not self.trainable or pace == 0:
            return {}
        if pace is None:
            return dict.fromkeys(start, 1.0)
        return {"kernel": pace * size, "bias": pace}
