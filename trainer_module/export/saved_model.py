"""A detector's SavedModel: from encoded files to named boxes, in stock TensorFlow ops."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from shelfsight.storage.version import DECODE, DEFAULT_SIGNATURE, NETWORK, SUPPRESS, ModelVersion
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.export import litert
from shelfsight.trainer_module.export.signatures import (
    Tensors,
    Threshold,
    outputs,
    save_model,
    taking,
)
from shelfsight.trainer_module.models.building import assign, build_detector
from shelfsight.trainer_module.models.detector import Candidates, Detector
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.suppression import suppress
from shelfsight.trainer_module.models.trained import TrainedWeights
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.transforms.decoding import decode_and_resize

Network = Callable[[tf.Tensor], Candidates]


def export_model(weights: TrainedWeights, options: TrainingOptions, folder: Path) -> None:
    detector = build_detector(options, len(weights.classes))  # In float32, whatever training used.
    if missing := assign(detector, weights.arrays):
        raise ShelfsightError(f"The detector was built otherwise for export: {missing[0]} is new.")
    candidates = _frozen(detector)
    save_model(
        folder,
        weights.classes,
        lambda _, threshold: _signatures(candidates, options, weights.classes, threshold),
    )
    version = ModelVersion(folder)
    if lite_network := litert.convert(candidates, options.input_size):
        version.lite_network_file.write_bytes(lite_network)
    weights.save(version.weights_file)
    about = {"classes": weights.classes} | options.model_dump(
        include={"model", "input_size", "resize_method"}
    )
    version.settings_file.write_text(json.dumps(about))


def _frozen(detector: Detector) -> Network:
    """`candidates` with the weights as constants, which TensorFlow and LiteRT fold and fuse."""
    values = [(variable, variable.numpy()) for variable in detector.variables]

    def candidates(pixels: tf.Tensor) -> Candidates:
        with keras.StatelessScope([(variable, tf.constant(x)) for variable, x in values]):
            outputs = detector.candidates(tf.cast(pixels, tf.float32))
        return Candidates(*(tf.cast(x, tf.float32) for x in outputs))

    return candidates


def _signatures(
    candidates: Network, options: TrainingOptions, classes: list[str], threshold: Threshold
) -> dict[str, Any]:
    size = options.input_size

    @taking(([None], tf.string))
    def decode(image_bytes: tf.Tensor) -> Tensors:
        pixels = tf.map_fn(
            lambda content: decode_and_resize(content, size, options.resize_method),
            image_bytes,
            fn_output_signature=tf.TensorSpec((size, size, 3), tf.uint8),
            parallel_iterations=2,  # Bounds how many full-size photos are decoded at once.
        )
        return {"pixels": pixels}

    @taking(([None, size, size, 3], tf.uint8))
    def network(pixels: tf.Tensor) -> Tensors:
        return candidates(pixels)._asdict()

    count = network.get_concrete_function().structured_outputs["boxes"].shape[1]

    @taking(([None, count, 4], tf.float32), ([None, count, len(classes)], tf.float32))
    def choose(boxes: tf.Tensor, scores: tf.Tensor) -> Tensors:
        served = threshold()
        found = suppress(Candidates(boxes, scores), DETECTORS[options.model].voting_iou, served)
        return outputs(found, classes, served)

    @taking(([None], tf.string))
    def detect(image_bytes: tf.Tensor) -> Tensors:
        return choose(**network(**decode(image_bytes)))

    return {DEFAULT_SIGNATURE: detect, DECODE: decode, NETWORK: network, SUPPRESS: choose}
