"""The SavedModel: from encoded files to named boxes, in stock TensorFlow ops."""

import io
import json
import tempfile
from pathlib import Path

import keras
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis import prediction_log_pb2

from shelfsight.trainer_module.detectors import DETECTORS
from shelfsight.trainer_module.detectors.convolution import LayerSource
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.weights.trained import IN_SAVED_MODEL, TrainedWeights
from shelfsight.transforms.decoding import decode_and_resize

THRESHOLD_BEFORE_EVALUATION = 0.5


def export_model(weights: TrainedWeights, options: TrainingOptions, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as assets:
        module = _serving_module(weights, options, Path(assets))
        tf.saved_model.save(module, str(folder), {"serving_default": module.detect})
    extra = folder / "assets.extra"
    extra.mkdir(exist_ok=True)
    weights.save(folder / IN_SAVED_MODEL)
    about = {"classes": weights.classes} | options.model_dump(
        include={"model", "input_size", "resize_method"}
    )
    (extra / "model.json").write_text(json.dumps(about))
    _write_warmup(extra / "tf_serving_warmup_requests")


def _serving_module(weights: TrainedWeights, options: TrainingOptions, assets: Path) -> tf.Module:
    size = options.input_size
    keras.mixed_precision.set_global_policy("float32")  # Whatever training used.
    frozen = LayerSource(weights.arrays, trainable=False)
    detector = DETECTORS[weights.model](frozen, len(weights.classes), size)

    module = tf.Module()
    classes_file, threshold_file = assets / "classes.txt", assets / "score_threshold.txt"
    classes_file.write_text("".join(f"{name}\n" for name in weights.classes), encoding="utf-8")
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

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def detect(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        images = tf.map_fn(
            lambda content: decode_and_resize(content, size, options.resize_method),
            image_bytes,
            fn_output_signature=tf.TensorSpec((size, size, 3), tf.uint8),
            parallel_iterations=2,  # Bounds how many full-size photos are decoded at once.
        )
        boxes, scores, labels = detector.detect(images)
        threshold = module.threshold.lookup(tf.zeros_like(image_bytes, tf.int64))
        return {
            "detection_boxes": boxes,
            "detection_scores": scores,
            "detection_classes": labels,
            "detection_names": tf.gather(["", *weights.classes], labels),
            "num_detections": tf.math.count_nonzero(labels, axis=1, dtype=tf.int32),
            "score_threshold": tf.strings.to_number(threshold),
        }

    module.detect = detect
    return module


def _write_warmup(file: Path) -> None:
    content = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(content, "JPEG")
    log = prediction_log_pb2.PredictionLog()
    request = log.predict_log.request
    request.model_spec.signature_name = "serving_default"
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([content.getvalue()]))
    with tf.io.TFRecordWriter(str(file)) as writer:
        writer.write(log.SerializeToString())
