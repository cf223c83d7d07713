"""Muon (Jordan et al. 2024), which in a few hundred steps gets much further than Adam does."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_MOMENTUM, _ADAM_BETA_2, _TINY = 0.9, 0.99, 1e-8
# Five rounds of this polynomial in a singular value bring all but the smallest close to 1.
_ROUNDS, _POLYNOMIAL = 5, (3.4445, -4.775, 2.0315)


class Muon(keras.optimizers.Optimizer):
    """For one vector that begins with matrices of these shapes. Each moves along its
    orthogonalised momentum, and the rest of the vector follows Adam."""

    def __init__(self, matrices: list[tuple[int, int]], learning_rate: float, **more: Any) -> None:
        super().__init__(learning_rate, **more)
        self._shapes = matrices
        self._sizes = [math.prod(shape) for shape in matrices]

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        [vector] = variables
        self._momentum = self.add_variable(vector.shape, name="momentum")
        self._squares = self.add_variable((vector.shape[0] - sum(self._sizes),), name="squares")

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        momentum = _MOMENTUM * self._momentum.value + (1 - _MOMENTUM) * gradient
        self.assign(self._momentum, momentum)
        ahead = _MOMENTUM * momentum + (1 - _MOMENTUM) * gradient  # Nesterov's.
        *matrices, rest = tf.split(ahead, [*self._sizes, -1])
        updates = [
            tf.reshape(orthogonalised(tf.reshape(matrix, shape)), [-1])
            for matrix, shape in zip(matrices, self._shapes, strict=True)
        ]
        newest = tf.square(gradient[sum(self._sizes) :])
        squares = _ADAM_BETA_2 * self._squares.value + (1 - _ADAM_BETA_2) * newest
        self.assign(self._squares, squares)
        step = tf.cast(self.iterations + 1, tf.float32)
        deviation = tf.sqrt(squares / (1 - _ADAM_BETA_2**step))
        updates.append(rest / (1 - _MOMENTUM ** (step + 1)) / (deviation + _TINY))
        self.assign_sub(variable, learning_rate * tf.concat(updates, axis=0))


@tf.function(autograph=False)  # Traced once for each shape.
def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """The matrix with about equal singular values, and entries of about size 1.

    The Newton-Schulz rounds run on the small square `matrix @ matrix.T`, which halves their cost.
    """
    tall = matrix.shape[0] > matrix.shape[1]
    gram = tf.matmul(matrix, matrix, transpose_a=tall, transpose_b=not tall)
    total = tf.linalg.trace(gram) + _TINY**2
    gram /= total
    a, b, c = _POLYNOMIAL
    diagonal, product = a * np.eye(min(matrix.shape), dtype=np.float32), None
    for _ in range(_ROUNDS):
        factor = (c * gram @ gram + b * gram) + diagonal
        product = factor if product is None else factor @ product
        gram = factor @ gram @ factor  # The graph drops the last one.
    product *= tf.sqrt(max(matrix.shape) / total)
    return matrix @ product if tall else product @ matrix
