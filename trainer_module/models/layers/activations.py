"""Hard swish, in a form for inference and in a faster one for training."""

from collections.abc import Callable

import tensorflow as tf


def hard_sigmoid(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu6(x + 3.0) * (1 / 6)


def hard_swish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.nn.relu6(x + 3.0) * (1 / 6)  # In this order, LiteRT makes it one op.


@tf.function(jit_compile=True, autograph=False)
def _forward(x: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    return hard_swish(x + bias)


@tf.function(jit_compile=True, autograph=False)
def _backward(x: tf.Tensor, bias: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    x = x + bias
    slope = tf.where(x < 3.0, x * (1 / 3) + 0.5, tf.ones_like(x))
    return tf.where(x > -3.0, upstream * slope, tf.zeros_like(x))


@tf.custom_gradient
def biased_hard_swish(x: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """One pass over memory each way, where stock ops take five. XLA's convolutions are slower."""

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        gradient = _backward(x, bias, upstream)
        return gradient, tf.raw_ops.BiasAddGrad(out_backprop=gradient)

    return _forward(x, bias), gradients
