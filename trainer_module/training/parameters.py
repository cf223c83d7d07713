"""A detector's trainable weights as the one vector that the optimizer sees.

That takes seconds off building the graph, and needs one exchange between replicas. Each weight is
`start + unit * change`, and the vector holds the changes. So a weight's unit sets how fast it
learns under any optimizer, and weight decay pulls it towards its start.
"""

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.building import named_weights
from shelfsight.trainer_module.models.detector import Detector
from shelfsight.trainer_module.models.presets import ParameterGroup

_IMAGES_FOR_FULL_ADAPTATION = 250  # On fewer, a backbone at its full rate would forget ImageNet.


class _Parameter(NamedTuple):
    variable: keras.Variable
    start: np.ndarray
    unit: np.ndarray | float
    is_hidden_matrix: bool


class Parameters:
    """The hidden layers' matrices come first in the vector, as Muon wants them."""

    def __init__(
        self, detector: Detector, groups: Sequence[ParameterGroup], train_images: int
    ) -> None:
        adaptation = min(train_images / _IMAGES_FOR_FULL_ADAPTATION, 1.0)
        parameters = [
            _parameter(weight, next(g for g in groups if fnmatchcase(name, g.pattern)), adaptation)
            for name, weight in named_weights(detector).items()
            if weight.trainable
        ]
        self._all = sorted(parameters, key=lambda one: not one.is_hidden_matrix)
        self._sizes = [one.start.size for one in self._all]
        self.size = sum(self._sizes)
        self.matrix_shapes = [
            (math.prod(one.start.shape[:-1]), one.start.shape[-1])
            for one in self._all
            if one.is_hidden_matrix
        ]

    def values(self, vector: tf.Tensor) -> list[tuple[keras.Variable, tf.Tensor]]:
        """Each weight with the value that the vector stands for."""
        return [
            (one.variable, tf.reshape(change, one.start.shape) * one.unit + one.start)
            for one, change in zip(self._all, tf.split(vector, self._sizes), strict=True)
        ]


def _parameter(variable: keras.Variable, group: ParameterGroup, adaptation: float) -> _Parameter:
    start = variable.numpy()
    unit = group.rate * (adaptation if group.scale == "pretrained" else 1.0)
    if start.ndim > 1 and group.scale == "fan_in":
        unit *= math.prod(start.shape[:-1]) ** -0.5
    elif start.ndim > 1 and group.scale == "pretrained":
        # Folded batch norm makes the filters differ a thousandfold in size.
        unit *= np.sqrt(np.mean(np.square(start), axis=tuple(range(start.ndim - 1))))
    is_matrix = start.ndim > 1 and min(start.shape[-2:]) > 1  # A depthwise kernel is none.
    return _Parameter(variable, start, unit, group.hidden and is_matrix)
