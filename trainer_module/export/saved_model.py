"""The SavedModel: from encoded files to named boxes, in stock TensorFlow ops."""

import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis import prediction_log_pb2

from shelfsight.storage.version import DEFAULT_SIGNATURE, STAGES, ModelVersion
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.export import litert
from shelfsight.trainer_module.models.building import assign, build_detector
from shelfsight.trainer_module.models.detector import Candidates, Detector
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.suppression import suppress
from shelfsight.trainer_module.models.trained import TrainedWeights
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.transforms.decoding import decode_and_resize

THRESHOLD_BEFORE_EVALUATION = 0.5

Tensors = dict[str, tf.Tensor]
Network = Callable[[tf.Tensor], Candidates]


def export_model(weights: TrainedWeights, options: TrainingOptions, folder: Path) -> None:
    detector = build_detector(options, len(weights.classes))  # In float32, whatever training used.
    if missing := assign(detector, weights.arrays):
        raise ShelfsightError(f"The detector was built otherwise for export: {missing[0]} is new.")
    candidates = _frozen(detector)
    with tempfile.TemporaryDirectory() as assets:
        module = _module_with_assets(weights.classes, Path(assets))
        signatures = _signatures(candidates, options, weights.classes, module.threshold)
        tf.saved_model.save(module, str(folder), signatures)
    version = ModelVersion(folder)
    version.weights_file.parent.mkdir(exist_ok=True)
    if lite_network := litert.convert(candidates, options.input_size):
        version.lite_network_file.write_bytes(lite_network)
    weights.save(version.weights_file)
    about = {"classes": weights.classes} | options.model_dump(
        include={"model", "input_size", "resize_method"}
    )
    version.settings_file.write_text(json.dumps(about))
    _write_warmup(version.warmup_file)


def _frozen(detector: Detector) -> Network:
    """`candidates` with the weights as constants, which TensorFlow and LiteRT fold and fuse."""
    values = [(variable, variable.numpy()) for variable in detector.variables]

    def candidates(pixels: tf.Tensor) -> Candidates:
        with keras.StatelessScope([(variable, tf.constant(x)) for variable, x in values]):
            outputs = detector.candidates(tf.cast(pixels, tf.float32))
        return Candidates(*(tf.cast(x, tf.float32) for x in outputs))

    return candidates


def _module_with_assets(classes: list[str], assets: Path) -> tf.Module:
    module = tf.Module()
    draft = ModelVersion(assets)
    classes_file, threshold_file = draft.classes_file, draft.threshold_file
    classes_file.parent.mkdir()
    classes_file.write_text("".join(f"{name}\n" for name in classes), encoding="utf-8")
    module.classes_file = tf.saved_model.Asset(str(classes_file))
    # The threshold is chosen after the export. As a table's file it is read when the model
    # loads, so the Pusher can set it without touching the graph that was scored.
    threshold_file.write_text(f"{THRESHOLD_BEFORE_EVALUATION}\n")
    line = tf.lookup.TextFileIndex
    module.threshold = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(
            str(threshold_file), tf.int64, line.LINE_NUMBER, tf.string, line.WHOLE_LINE
        ),
        default_value="",
    )
    return module


def _signatures(
    candidates: Network, options: TrainingOptions, classes: list[str], table: Any
) -> dict[str, Any]:
    size = options.input_size

    @_taking(([None], tf.string))
    def decode(image_bytes: tf.Tensor) -> Tensors:
        pixels = tf.map_fn(
            lambda content: decode_and_resize(content, size, options.resize_method),
            image_bytes,
            fn_output_signature=tf.TensorSpec((size, size, 3), tf.uint8),
            parallel_iterations=2,  # Bounds how many full-size photos are decoded at once.
        )
        return {"pixels": pixels}

    @_taking(([None, size, size, 3], tf.uint8))
    def network(pixels: tf.Tensor) -> Tensors:
        return candidates(pixels)._asdict()

    count = network.get_concrete_function().structured_outputs["boxes"].shape[1]

    @_taking(([None, count, 4], tf.float32), ([None, count, len(classes)], tf.float32))
    def choose(boxes: tf.Tensor, scores: tf.Tensor) -> Tensors:
        threshold = tf.strings.to_number(table.lookup(tf.constant(0, tf.int64)))
        voting_iou = DETECTORS[options.model].voting_iou
        boxes, scores, labels = suppress(Candidates(boxes, scores), voting_iou, threshold)
        return {
            "detection_boxes": boxes,
            "detection_scores": scores,
            "detection_classes": labels,
            "detection_names": tf.gather(["", *classes], labels),
            "num_detections": tf.math.count_nonzero(labels, axis=1, dtype=tf.int32),
            "score_threshold": tf.fill(tf.shape(labels)[:1], threshold),
        }

    @_taking(([None], tf.string))
    def detect(image_bytes: tf.Tensor) -> Tensors:
        return choose(**network(**decode(image_bytes)))

    return {DEFAULT_SIGNATURE: detect} | dict(zip(STAGES, (decode, network, choose), strict=True))


def _taking(*inputs: tuple[list[int | None], tf.DType]) -> Callable:
    return tf.function(input_signature=[tf.TensorSpec(*one) for one in inputs], autograph=False)


def _write_warmup(file: Path) -> None:
    content = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(content, "JPEG")
    log = prediction_log_pb2.PredictionLog()
    request = log.predict_log.request
    request.model_spec.signature_name = DEFAULT_SIGNATURE
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([content.getvalue()]))
    with tf.io.TFRecordWriter(str(file)) as writer:
        writer.write(log.SerializeToString())
