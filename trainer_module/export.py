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
from shelfsight.trainer_module.detectors import DETECTORS
from shelfsight.trainer_module.detectors.convolution import LayerSource
from shelfsight.trainer_module.detectors.detector import Detector
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.weights.trained import TrainedWeights
from shelfsight.transforms.decoding import decode_and_resize

THRESHOLD_BEFORE_EVALUATION = 0.5

Tensors = dict[str, tf.Tensor]


def export_model(weights: TrainedWeights, options: TrainingOptions, folder: Path) -> None:
    keras.mixed_precision.set_global_policy("float32")  # Whatever training used.
    frozen = LayerSource(weights.arrays, trainable=False)
    detector = DETECTORS[weights.model](frozen, len(weights.classes), options.input_size)
    with tempfile.TemporaryDirectory() as assets:
        module = _module_with_assets(weights.classes, Path(assets))
        signatures = _signatures(detector, options, weights.classes, module.threshold)
        tf.saved_model.save(module, str(folder), signatures)
    version = ModelVersion(folder)
    version.lite_network_file.parent.mkdir(exist_ok=True)
    version.lite_network_file.write_bytes(_for_litert(detector))
    weights.save(version.weights_file)
    about = {"classes": weights.classes} | options.model_dump(
        include={"model", "input_size", "resize_method"}
    )
    version.settings_file.write_text(json.dumps(about))
    _write_warmup(version.warmup_file)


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
    detector: Detector, options: TrainingOptions, classes: list[str], threshold: Any
) -> dict[str, Any]:
    size, count = options.input_size, len(detector.default_boxes)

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
        return dict(zip(("boxes", "scores"), detector.candidates(pixels), strict=True))

    @_taking(([None, count, 4], tf.float32), ([None, count, len(classes)], tf.float32))
    def suppress(boxes: tf.Tensor, scores: tf.Tensor) -> Tensors:
        boxes, scores, labels = detector.choose(boxes, scores)
        first_line = tf.zeros_like(labels[:, 0], tf.int64)
        return {
            "detection_boxes": boxes,
            "detection_scores": scores,
            "detection_classes": labels,
            "detection_names": tf.gather(["", *classes], labels),
            "num_detections": tf.math.count_nonzero(labels, axis=1, dtype=tf.int32),
            "score_threshold": tf.strings.to_number(threshold.lookup(first_line)),
        }

    @_taking(([None], tf.string))
    def detect(image_bytes: tf.Tensor) -> Tensors:
        return suppress(**network(**decode(image_bytes)))

    return {DEFAULT_SIGNATURE: detect} | dict(zip(STAGES, (decode, network, suppress), strict=True))


def _taking(*inputs: tuple[list[int | None], tf.DType]) -> Callable:
    return tf.function(input_signature=[tf.TensorSpec(*one) for one in inputs], autograph=False)


def _for_litert(detector: Detector) -> bytes:
    side = detector.input_size

    @_taking(([1, side, side, 3], tf.float32))
    def network(pixels: tf.Tensor) -> tf.Tensor:
        return tf.concat(detector.candidates(pixels), axis=-1)

    traced = network.get_concrete_function()
    # The other converter spends a second on freezing variables, of which there are none.
    graph = traced.graph.as_graph_def()
    return tf.compat.v1.lite.TFLiteConverter(graph, traced.inputs, traced.outputs).convert()


def _write_warmup(file: Path) -> None:
    content = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(content, "JPEG")
    log = prediction_log_pb2.PredictionLog()
    request = log.predict_log.request
    request.model_spec.signature_name = DEFAULT_SIGNATURE
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([content.getvalue()]))
    with tf.io.TFRecordWriter(str(file)) as writer:
        writer.write(log.SerializeToString())
