"""What all our SavedModels have alike: their assets, their outputs and a warm-up request."""

import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis import prediction_log_pb2

from shelfsight.storage.version import DEFAULT_SIGNATURE, ModelVersion
from shelfsight.trainer_module.models.suppression import Detections

THRESHOLD_BEFORE_EVALUATION = 0.5

Tensors = dict[str, tf.Tensor]
Threshold = Callable[[], tf.Tensor]


def save_model(
    folder: Path, classes: list[str], signatures: Callable[[tf.Module, Threshold], dict[str, Any]]
) -> None:
    """`signatures` makes them, given the module that is saved and the served threshold."""
    with tempfile.TemporaryDirectory() as assets:
        module = _module_with_assets(classes, Path(assets))

        def threshold() -> tf.Tensor:
            return tf.strings.to_number(module.threshold.lookup(tf.constant(0, tf.int64)))

        tf.saved_model.save(module, str(folder), signatures(module, threshold))
    version = ModelVersion(folder)
    version.warmup_file.parent.mkdir(exist_ok=True)
    _write_warmup(version.warmup_file)


def outputs(found: Detections, classes: list[str], threshold: tf.Tensor) -> Tensors:
    """Those of `serving_default`, for a batch."""
    boxes, scores, labels = found
    return {
        "detection_boxes": boxes,
        "detection_scores": scores,
        "detection_classes": labels,
        "detection_names": tf.gather(["", *classes], labels),
        "num_detections": tf.math.count_nonzero(labels, axis=1, dtype=tf.int32),
        "score_threshold": tf.broadcast_to(threshold, tf.shape(labels)[:1]),
    }


def numbers(found: Detections) -> Tensors:
    """One photo's outputs as a batch of one, without the names, for runtimes that lack text."""
    return {
        "detection_boxes": found.boxes[None],
        "detection_scores": found.scores[None],
        "detection_classes": found.labels[None],
        "num_detections": tf.reduce_sum(tf.cast(found.labels > 0, tf.int32), keepdims=True),
    }


def taking(*inputs: tuple[Sequence[int | None], tf.DType]) -> Callable:
    return tf.function(input_signature=[tf.TensorSpec(*one) for one in inputs], autograph=False)


def for_each(function: Callable, rows: Any, results: Any) -> Any:
    """One at a time, which bounds the memory."""
    return tf.map_fn(function, rows, fn_output_signature=results, parallel_iterations=1)


def each_photo(
    answer: Callable[[tf.Tensor], Tensors], image_bytes: tf.Tensor, like: Any
) -> Tensors:
    """Joins the `answer` for each photo, which is a batch of one from the stage `like`."""
    rows = like.get_concrete_function().structured_outputs
    specs = {key: tf.TensorSpec(x.shape[1:], x.dtype) for key, x in rows.items()}
    return for_each(lambda one: {key: x[0] for key, x in answer(one).items()}, image_bytes, specs)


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


def _write_warmup(file: Path) -> None:
    content = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(content, "JPEG")
    log = prediction_log_pb2.PredictionLog()
    request = log.predict_log.request
    request.model_spec.signature_name = DEFAULT_SIGNATURE
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([content.getvalue()]))
    with tf.io.TFRecordWriter(str(file)) as writer:
        writer.write(log.SerializeToString())
