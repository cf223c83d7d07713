"""One update of a detector, on any number of replicas, and the running average of its weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.detector import Detector, LabelledBoxes, Losses
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.training.muon import Muon
from shelfsight.trainer_module.training.parameters import Parameters

Batch = tuple[tf.Tensor, LabelledBoxes]


class Lesson(NamedTuple):
    batch: Batch
    step: int
    rate: float


Update = tuple[Lesson, dict[str, float]]
"""A lesson that was learnt, with its losses."""

_STOCK_OPTIMIZERS: dict[str, Callable[..., keras.optimizers.Optimizer]] = {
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

    The detector is called without state: its trainable weights come from the vector of
    `Parameters`, and what it would assign, such as batch norm's statistics, is averaged over the
    replicas first.
    """

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        detector: Detector,
        options: TrainingOptions,
        train_images: int,
    ) -> None:
        self.strategy, self.detector = strategy, detector
        groups = DETECTORS[options.model].parameter_groups
        self._parameters = Parameters(detector, groups, train_images)
        self._untrained = [variable for variable in detector.variables if not variable.trainable]
        optimizers = _STOCK_OPTIMIZERS | {"muon": partial(Muon, self._parameters.matrix_shapes)}
        decoupled = options.optimizer in ("muon", "adamw")
        self._l2 = 0.0 if decoupled else options.weight_decay
        self._decay = options.weight_decay - self._l2
        with strategy.scope():
            self._vector = keras.Variable(
                "zeros", (self._parameters.size,), "float32", name="weights"
            )
            self._average = tf.Variable(tf.zeros(self._vector.shape), trainable=False)
            self._optimizer = optimizers[options.optimizer](options.learning_rate)
            self._optimizer.build([self._vector])
        self.update = tf.function(self._update_everywhere, autograph=False)

    def step(self, batch: Batch, step: int, rate: float) -> dict[str, float]:
        """Learns from one global batch, and gives its losses."""
        losses = self.update(*self.arguments(Lesson(batch, step, rate)))
        return {name: float(loss) for name, loss in losses.items()}

    def arguments(self, lesson: Lesson) -> tuple[Batch, tf.Tensor, tf.Tensor]:
        """Those of `update`."""
        newest_share = 1 / (1 + _AVERAGED_SHARE * lesson.step)
        return lesson.batch, tf.constant(lesson.rate, tf.float32), tf.constant(newest_share)

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._state_variables()]

    def restore(self, state: list[np.ndarray]) -> None:
        for variable, value in zip(self._state_variables(), state, strict=True):
            variable.assign(value)

    def assign_average(self) -> None:
        """Gives the detector its averaged weights, which are what is scored and exported."""
        for weight, value in self._parameters.values(self._average):
            weight.assign(value)

    def _state_variables(self) -> list[tf.Variable]:
        return [self._vector, self._average, *self._optimizer.variables, *self._untrained]

    def _update_everywhere(self, batch: Batch, rate: tf.Tensor, newest_share: tf.Tensor) -> Losses:
        self._optimizer.learning_rate = rate
        losses, assigned = self.strategy.run(self._update_replica, batch)
        # Keras' own decay writes back what it has read, which would undo other workers' updates.
        self._vector.value.assign_sub(rate * self._decay * self._vector.value)
        for index, value in assigned.items():
            # An integer, such as a random generator's state, is the same on every replica.
            first = self.strategy.experimental_local_results(value)[0]
            mean = self.strategy.reduce("MEAN", value, None) if first.dtype.is_floating else first
            self._untrained[index].assign(mean)
        self._average.assign_add(newest_share * (self._vector.value - self._average))
        return {name: self.strategy.reduce("MEAN", loss, None) for name, loss in losses.items()}

    @tf.autograph.experimental.do_not_convert
    def _update_replica(
        self, images: tf.Tensor, truth: LabelledBoxes
    ) -> tuple[Losses, dict[int, tf.Tensor]]:
        replica, vector = tf.distribute.get_replica_context(), tf.identity(self._vector.value)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(vector)
            with keras.StatelessScope(self._parameters.values(vector)) as scope:
                named = self.detector.losses(images, truth)
            losses = {name: tf.cast(loss, tf.float32) for name, loss in named.items()}
            losses["total"] = tf.add_n(list(losses.values()))
        gradient = replica.all_reduce("MEAN", tape.gradient(losses["total"], vector))
        # The optimizer's own `global_clipnorm` would see one replica's share, and the L2 term.
        [gradient], _ = tf.clip_by_global_norm([gradient], _MAX_GRADIENT_NORM)
        if self._l2:
            gradient += self._l2 * vector
        if (replicas := replica.num_replicas_in_sync) > 1:
            gradient /= replicas  # Keras sums over the replicas again.
        self._optimizer.apply([gradient], [self._vector])
        values = enumerate(map(scope.get_current_value, self._untrained))
        return losses, {index: value for index, value in values if value is not None}
