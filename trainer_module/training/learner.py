"""One update of a detector, on any number of replicas, and the running average of its weights."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.detectors.detector import Detector, Truth
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.training.muon import Muon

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

    The optimizer sees all weights as one vector, which takes seconds off building the graph and
    needs one exchange between replicas. The detector must come from the strategy's scope.
    """

    def __init__(
        self, strategy: tf.distribute.Strategy, detector: Detector, options: TrainingOptions
    ) -> None:
        self.strategy, self.detector = strategy, detector
        layers = [layer for layer in detector.convolutions() if layer.changes]
        matrices = [layer.changes["kernel"] for layer in layers if layer.is_hidden_matrix]
        others = [v for v in detector.trainable_variables if not any(v is m for m in matrices)]
        self._weights = [variable.value for variable in matrices + others]
        shapes = [(math.prod(matrix.shape[:-1]), matrix.shape[-1]) for matrix in matrices]
        optimizers = _STOCK_OPTIMIZERS | {"muon": partial(Muon, shapes)}
        self._sizes = [weight.shape.num_elements() for weight in self._weights]
        decoupled = options.optimizer in ("muon", "adamw")
        self._l2 = 0.0 if decoupled else options.weight_decay
        with strategy.scope():
            self._vector = keras.Variable("zeros", (sum(self._sizes),), "float32", name="weights")
            self._average = tf.Variable(tf.zeros(self._vector.shape), trainable=False)
            self.optimizer = optimizers[options.optimizer](
                options.learning_rate, weight_decay=options.weight_decay if decoupled else None
            )
            self.optimizer.build([self._vector])
        self._update = tf.function(self._update_everywhere, autograph=False)
        side = detector.input_size
        self.detect = tf.function(
            lambda images: detector.choose(*detector.candidates(images)),
            input_signature=[tf.TensorSpec([None, side, side, 3], tf.uint8)],
            autograph=False,
        )

    def step(self, batch: tuple[tf.Tensor, Truth], step: int, rate: float) -> dict[str, float]:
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
        self._hand_to_detector(self._vector.value)

    @contextmanager
    def averaged(self) -> Iterator[Detector]:
        """The detector with its averaged weights, which are what is scored and exported."""
        self._hand_to_detector(self._average)
        yield self.detector
        self._hand_to_detector(self._vector.value)

    def _state_variables(self) -> list[tf.Variable]:
        return [self._vector, self._average, *self.optimizer.variables]

    def _hand_to_detector(self, vector: tf.Variable) -> None:
        for weight, part in zip(self._weights, tf.split(vector, self._sizes), strict=True):
            weight.assign(tf.reshape(part, weight.shape), read_value=False)

    def _update_everywhere(
        self, batch: tuple[tf.Tensor, Truth], newest_share: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        losses = self.strategy.run(self._update_replica, batch)
        self._hand_to_detector(self._vector.value)
        self._average.assign_add(newest_share * (self._vector.value - self._average))
        return {name: self.strategy.reduce("SUM", loss, None) for name, loss in losses.items()}

    @tf.autograph.experimental.do_not_convert
    def _update_replica(self, images: tf.Tensor, truth: Truth) -> dict[str, tf.Tensor]:
        replica = tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            outputs = self.detector(images, training=True)
            with tape.stop_recording():
                targets = self.detector.targets(truth, outputs)
                # Counted over the global batch, so that how it is divided changes nothing.
                matched = replica.all_reduce(
                    "SUM", tf.math.count_nonzero(targets.labels, dtype=tf.float32)
                )
            sums = self.detector.losses_of(outputs, targets)
            losses = {name: value / tf.maximum(matched, 1.0) for name, value in sums.items()}
            losses["total"] = tf.add_n(list(losses.values()))
        parts = [tf.reshape(part, [-1]) for part in tape.gradient(losses["total"], self._weights)]
        gradient = replica.all_reduce("SUM", tf.concat(parts, axis=0))
        gradient *= tf.minimum(1.0, _MAX_GRADIENT_NORM / tf.linalg.global_norm([gradient]))
        if self._l2:
            gradient += self._l2 * self._vector.value
        if (replicas := replica.num_replicas_in_sync) > 1:
            gradient /= replicas  # Keras sums over the replicas again.
        self.optimizer.apply([gradient], [self._vector])
        return losses
