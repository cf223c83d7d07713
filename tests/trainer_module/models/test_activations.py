import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.layers.activations import biased_hard_swish


def test_fused_hard_swish_has_the_values_and_gradients_of_keras():
    x, bias = tf.random.stateless_normal((2, 5, 5, 3), (1, 2)) * 3, tf.constant([-1.0, 0.0, 2.0])

    def results(function):
        with tf.GradientTape() as tape:
            tape.watch([x, bias])
            y = function(x, bias)
            loss = tf.reduce_sum(tf.sin(y))
        return [y, *tape.gradient(loss, [x, bias])]

    stock = results(lambda x, bias: keras.activations.hard_silu(x + bias))
    for ours, expected in zip(results(biased_hard_swish), stock, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)
