"""Random brightness, contrast, saturation and hue, as one affine map of the colours."""

import math

import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.inputs.randomness import StatelessRandom

# In YIQ, saturation is the length of (I, Q) and hue is its angle.
_TO_YIQ = np.array(
    [[0.299, 0.596, 0.211], [0.587, -0.274, -0.523], [0.114, -0.322, 0.312]], np.float32
)
_TO_RGB = np.linalg.inv(_TO_YIQ)


def distort_color(random: StatelessRandom, pixels: tf.Tensor, strength: float) -> tf.Tensor:
    """A strength of 1 has the ranges of the SSD paper."""
    brightness, contrast, saturation, hue = tf.unstack(random.uniform(-strength, strength, (4,)))
    angle = hue * math.radians(18)
    cos, sin = (1 + saturation / 2) * tf.cos(angle), (1 + saturation / 2) * tf.sin(angle)
    change = tf.stack([[1.0, 0.0, 0.0], [0.0, cos, sin], [0.0, -sin, cos]]) * (1 + contrast / 2)
    # Multiplying runs of pixels by a block matrix is several times faster than pixel by pixel.
    run = math.gcd(pixels.shape[1], 8)
    blocks = np.kron(np.eye(run, dtype=np.float32), np.ones((3, 3), np.float32))
    matrix = tf.tile(_TO_YIQ @ change @ _TO_RGB, (run, run)) * blocks
    colors = tf.reshape(pixels, (-1, 3 * run)) @ matrix + 32 * brightness
    return tf.reshape(tf.clip_by_value(colors, 0.0, 255.0), pixels.shape)
