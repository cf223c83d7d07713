import numpy as np
import pytest
import tensorflow as tf

from shelfsight.trainer_module.models.layers import winograd
from shelfsight.trainer_module.models.layers.convolution import Convolution


def value_and_gradients(convolve, x, kernel, upstream):
    with tf.GradientTape() as tape:
        tape.watch([x, kernel])
        y = convolve(x, kernel)
    return [y, *tape.gradient(y, [x, kernel], upstream)]


@pytest.mark.parametrize(("side", "dilation"), [(16, 1), (19, 1), (38, 1), (19, 6), (27, 2)])
def test_it_gives_the_values_and_gradients_of_the_stock_convolution(side, dilation):
    random = np.random.default_rng(0)
    shapes = (3, side, side, 5), (3, 3, 5, 7), (3, side, side, 7)
    inputs = [tf.constant(random.standard_normal(shape, np.float32)) for shape in shapes]

    ours = value_and_gradients(lambda x, k: winograd.convolve(x, k, dilation), *inputs)
    stock = value_and_gradients(lambda x, k: tf.nn.atrous_conv2d(x, k, dilation, "SAME"), *inputs)

    for found, expected in zip(ours, stock, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("settings", [{}, {"dilation": 6}, {"stride": 2}, {"padded": False}])
def test_a_wide_layer_computes_the_same_in_training_as_in_serving(settings):
    layer = Convolution("wide", (3, 128, 8), bias=0.1, activation="relu", **settings)
    x = tf.constant(np.random.default_rng(0).standard_normal((2, 19, 19, 128), np.float32))

    np.testing.assert_allclose(layer(x, training=True), layer(x), atol=1e-4)
