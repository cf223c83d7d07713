"""A detector's SavedModel: from encoded files to named boxes, in stock TensorFlow ops."""

import json
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from shelfsight.storage.version import (
    DECODE,
    DEFAULT_SIGNATURE,
    NETWORK,
    PLACE,
    SUPPRESS,
    ModelVersion,
)
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.export import lite_stages, litert
from shelfsight.trainer_module.export.finding import Network, Stages, candidates_of, finding_stages
from shelfsight.trainer_module.export.signatures import (
    Tensors,
    Threshold,
    each_photo,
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
from shelfsight.transforms.tiling import Tiling


def export_model(
    weights: TrainedWeights, options: TrainingOptions, folder: Path, tiling: Tiling | None = None
) -> None:
    detector = build_detector(options, len(weights.classes))  # In float32, whatever training used.
    if missing := assign(detector, weights.arrays):
        raise ShelfsightError(f"The detector was built otherwise for export: {missing[0]} is new.")
    candidates = _frozen(detector)
    stages, preset = finding_stages(candidates, options, tiling), DETECTORS[options.model]
    save_model(
        folder,
        weights.classes,
        lambda _, threshold: _signatures(stages, preset.voting_iou, weights.classes, threshold),
    )
    version = ModelVersion(folder)
    if lite_network := litert.convert(candidates, options.input_size):
        version.lite_network_file.write_bytes(lite_network)
        lite_stages.write_suppression(version, len(weights.classes), preset.voting_iou)
        if tiling:
            found = stages[NETWORK].get_concrete_function().structured_outputs  # type: ignore[attr-defined]
            lite_stages.write_tiling(version, tiling, options.input_size, found["scores"].shape)
    weights.save(version.weights_file)
    about = {"classes": weights.classes, "tiling": tiling and tiling.model_dump()}
    about |= options.model_dump(include={"model", "input_size", "resize_method"})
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
    stages: Stages, voting_iou: float | None, classes: list[str], threshold: Threshold
) -> dict[str, Any]:
    @taking(([None, None, 4], tf.float32), ([None, None, len(classes)], tf.float32))
    def choose(boxes: tf.Tensor, scores: tf.Tensor) -> Tensors:
        served = threshold()
        return outputs(suppress(Candidates(boxes, scores), voting_iou, served), classes, served)

    @taking(([None], tf.string))
    def detect(image_bytes: tf.Tensor) -> Tensors:
        if PLACE in stages:
            return each_photo(lambda one: choose(**candidates_of(stages, one)), image_bytes, choose)
        return choose(**stages[NETWORK](**stages[DECODE](image_bytes)))

    return {**stages, DEFAULT_SIGNATURE: detect, SUPPRESS: choose}
