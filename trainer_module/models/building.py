"""Makes a detector, and reads and sets its weights by name."""

import pkgutil
import random
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from shelfsight.support.errors import InputError
from shelfsight.support.user_code import load_module
from shelfsight.trainer_module.models.detector import Detector, LabelledBoxes
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.trained import Arrays
from shelfsight.trainer_module.options import TrainingOptions


def own_detector(options: TrainingOptions) -> Callable[[int, int], Detector] | None:
    """The `detector` of the user's module file, if there is one."""
    name = options.detector_name
    found = getattr(load_module(options.module_file), name, None) if options.module_file else None
    if found is None and name != "detector":
        raise InputError(f"--detector-name: --module-file must name a file that defines {name}")
    return found


def build_detector(
    options: TrainingOptions, class_count: int, precision: str = "float32"
) -> Detector:
    """With all its weights made, as the seed alone decides."""
    make = own_detector(options) or pkgutil.resolve_name(DETECTORS[options.model].layer)
    keras.utils.clear_session(free_memory=False)  # Or Keras' automatic names would count on.
    keras.config.set_dtype_policy(precision)
    # Not `set_random_seed`: with a global seed, tf.data takes no seed for each epoch.
    random.seed(options.seed)  # Keras draws its seeds from this,
    np.random.set_bit_generator(np.random.PCG64(options.seed))  # and `Convolution` from this.
    detector = make(class_count, options.input_size)
    _build_layers(detector, class_count, options.input_size)
    return detector


def named_weights(detector: Detector) -> dict[str, keras.Variable]:
    """A weight goes by its path through the layers, unless its own name has a dot."""
    named = {}
    for weight in detector.weights:
        name = weight.name if "." in weight.name else weight.path.replace("/", ".")
        if name in named:
            raise InputError(f"Two weights are called {name}. Give their layers different names.")
        named[name] = weight
    return named


def arrays_of(detector: Detector) -> Arrays:
    return {name: weight.numpy() for name, weight in named_weights(detector).items()}


def assign(detector: Detector, arrays: Arrays) -> list[str]:
    """Sets each weight that has an array of its name and shape, and gives the others' names."""
    left = []
    for name, weight in named_weights(detector).items():
        if name in arrays and arrays[name].shape == tuple(weight.shape):
            weight.assign(arrays[name])
        else:
            left.append(name)
    return left


def _build_layers(detector: Detector, class_count: int, side: int) -> None:
    """Stock layers make their weights at their first call, so this traces both methods."""
    methods = (getattr(detector, name, None) for name in ("losses", "candidates"))
    if not isinstance(detector, keras.layers.Layer) or not all(map(callable, methods)):
        raise InputError("`detector` must give a Keras layer with `losses` and `candidates`.")

    @tf.function(autograph=False)
    def both() -> tuple[tf.Tensor, tf.Tensor]:
        images = tf.zeros((2, side, side, 3))
        detector.losses(images, LabelledBoxes(tf.zeros((2, 1, 4)), tf.zeros((2, 1), tf.int32)))
        return tuple(detector.candidates(images))

    with keras.StatelessScope():
        boxes, scores = both.get_concrete_function().structured_outputs
    count = boxes.shape[1]
    if not count or [boxes.shape[1:], scores.shape[1:]] != [(count, 4), (count, class_count)]:
        raise InputError(
            f"`candidates` must give boxes [N, K, 4] and scores [N, K, {class_count}] with a "
            f"fixed K, not {boxes.shape} and {scores.shape}."
        )
