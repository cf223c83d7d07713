"""One update of a detector, on any number of replicas, and the running average of its weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.detectors.detector import Detector, Targets
from shelfsight.trainer_module.options import TrainingOptions

OPTIMIZERS: dict[str, Callable[..., keras.optimizers.Optimizer]] = {
    "adamw": partial(keras.optimizers.Adam, beta_2=0.99),
    "adam": partial(keras.optimizers.Adam, beta_2=0.99),
    "sgd": keras.optimizers.SGD,
    "momentum": partial(keras.optimizers.SGD, momentum=0.9),
    "rmsprop": keras.optimizers.RMSprop,
    "adagrad": keras.optimizers.Adagrad,
    "adadelta": keras.optimizers.Adadelta,
    "ftrl": keras.optimizers.Ftrl,
}
_MAX_GRADIENT_NORM = 20.0
_AVERAGED_SHARE = 0.1  # Roughly the share of the steps so far that the average spans.


class Learner:
    """Keras 3's `fit` fails under MultiWorkerMirroredStrategy, so this runs the replicas itself.

    The detector must have been built in the strategy's scope.
    """

    def __init__(
        self, strategy: tf.distribute.Strategy, detector: Detector, options: TrainingOptions
    ) -> None:
        self.strategy, self.detector = strategy, detector
        self._weights = [variable.value for variable in detector.trainable_variables]
        decoupled = options.optimizer == "adamw"
        self._l2 = 0.0 if decoupled else options.weight_decay
        with strategy.scope():
            self.optimizer = OPTIMIZERS[options.optimizer](
                options.learning_rate, weight_decay=options.weight_decay if decoupled else None
            )
            self.optimizer.build(detector.trainable_variables)
            self._averages = [tf.Variable(tf.zeros(w.shape), False) for w in self._weights]
        self._update = tf.function(self._update_everywhere, autograph=False)

    def step(self, batch: tuple[tf.Tensor, Targets], step: int, rate: float) -> dict[str, float]:
        """Learns from one global batch, and gives its losses."""
        self.optimizer.learning_rate = rate
        newest_share = 1 / (1 + _AVERAGED_SHARE * step)
        losses = self._update(batch, tf.constant(newest_share, tf.float32))
        return {name: float(loss) for name, loss in losses.items()}

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._state_variables()]

    def restore(self, state: list[np.ndarray]) -> None:
        for variable, value in zip(self._state_variables(), state, strict=True):
            variable.assign(value)

    @contextmanager
    def averaged(self) -> Iterator[Detector]:
        """The detector with its averaged weights, which are what is scored and exported."""
        present = [weight.numpy() for weight in self._weights]
        for weight, average in zip(self._weights, self._averages, strict=True):
            weight.assign(average.numpy())
        yield self.detector
        for weight, value in zip(self._weights, present, strict=True):
            weight.assign(value)

    def _state_variables(self) -> list[tf.Variable]:
        return [*self._weights, *self._averages, *self.optimizer.variables]

    def _update_everywhere(
        self, batch: tuple[tf.Tensor, Targets], newest_share: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        losses = self.strategy.run(self._update_replica, batch)
        for weight, average in zip(self._weights, self._averages, strict=True):
            average.assign_add(newest_share * (weight - average))
        return {name: self.strategy.reduce("SUM", loss, None) for name, loss in losses.items()}

    @tf.autograph.experimental.do_not_convert
    def _update_replica(self, images: tf.Tensor, targets: Targets) -> dict[str, tf.Tensor]:
        replica = tf.distribute.get_replica_context()
        # Counted over the global batch, so that how it is divided changes nothing.
        matched = replica.all_reduce("SUM", tf.reduce_sum(tf.cast(targets.labels > 0, tf.float32)))
        with tf.GradientTape() as tape:
            sums = self.detector.losses_of(self.detector(images, training=True), targets)
            losses = {name: value / tf.maximum(matched, 1.0) for name, value in sums.items()}
            losses["total"] = tf.add_n(list(losses.values()))
        gradients = replica.all_reduce("SUM", tape.gradient(losses["total"], self._weights))
        gradients, _ = tf.clip_by_global_norm(gradients, _MAX_GRADIENT_NORM)
        if self._l2:
            gradients = [g + self._l2 * w for g, w in zip(gradients, self._weights, strict=True)]
        if (replicas := replica.num_replicas_in_sync) > 1:  # Keras sums over the replicas again.
            gradients = [gradient / replicas for gradient in gradients]
        self.optimizer.apply(gradients, self.detector.trainable_variables)
        return losses
