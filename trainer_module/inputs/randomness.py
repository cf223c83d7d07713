"""Random numbers that depend on a seed alone, so that parallel `tf.data` is repeatable."""

import tensorflow as tf


class StatelessRandom:
    def __init__(self, seed: tf.Tensor) -> None:
        self._seed = seed
        self._draws = 0

    def uniform(
        self, low: float = 0.0, high: float = 1.0, shape: tuple[int, ...] = ()
    ) -> tf.Tensor:
        self._draws += 1
        return tf.random.stateless_uniform(shape, self._seed + [self._draws, 0], low, high)

    def chance(self, probability: float | tf.Tensor) -> tf.Tensor:
        return self.uniform() < probability
