"""Reads a version's warm-up file, which is in TF Serving's format."""

from collections.abc import Iterator

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from shelfsight.storage.version import DEFAULT_SIGNATURE, ModelVersion


def warmup_images(version: ModelVersion) -> Iterator[tuple[str, list[bytes]]]:
    """Each record's signature name and images."""
    if version.warmup_file.exists():
        for record in tf.compat.v1.io.tf_record_iterator(str(version.warmup_file)):
            logged = PredictionLog.FromString(record).predict_log.request
            [images] = logged.inputs.values()
            yield logged.model_spec.signature_name or DEFAULT_SIGNATURE, list(images.string_val)
