"""Loads a model as the server does and sends it a request, in a process that knows nothing else.

The pipeline's process has registered ops and loaded modules that a model server lacks.
"""

import json
import os
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from shelfsight.data import record_keys as keys
from shelfsight.data.errors import ShelfsightError
from shelfsight.data.helpers import helper
from shelfsight.serving import stages
from shelfsight.serving.server.model import Model
from shelfsight.storage.paths import place

TIME_LIMIT_SECONDS = 900
LARGEST_DIFFERENCE = 1e-3  # In a score, or in a box's edge as a share of the image.


def checker() -> AbstractContextManager[subprocess.Popen]:
    return helper(__name__, stdout=subprocess.PIPE)


def check_in_fresh_process(saved_model: Path, examples: Path) -> None:
    """Asks about the first eval image of the `examples` artifact."""
    records = sorted(map(str, (examples / "Split-eval").iterdir()))
    example = tf.train.Example.FromString(
        next(iter(tf.data.TFRecordDataset(records, "GZIP"))).numpy()
    )
    image = example.features.feature[keys.ENCODED].bytes_list.value[0]
    with checker() as process:
        order = f"{json.dumps(str(saved_model.absolute()))}\n".encode() + image
        try:
            output, _ = process.communicate(order, TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            problem = f"no answer in {TIME_LIMIT_SECONDS} s"
        else:
            if process.returncode == 0:
                return
            problem = output.decode(errors="replace").strip() or f"exit status {process.returncode}"
    raise ShelfsightError(f"The model failed its test request, so it was not pushed: {problem}")


def _ask(saved_model: Path, image: bytes) -> None:
    request = PredictRequest(inputs={"image_bytes": tf.make_tensor_proto([image])})
    model = Model(saved_model)
    answer = model.run(request)
    count = answer["num_detections"][0]
    for name in ("detection_boxes", "detection_scores"):
        if not np.all((answer[name] >= 0) & (answer[name] <= 1)):
            raise ValueError(f"{name} holds values outside 0 to 1")
    classes = (saved_model / "assets/classes.txt").read_bytes().splitlines()
    expected = [classes[label - 1] for label in answer["detection_classes"][0, :count]]
    if list(answer["detection_names"][0, :count]) != expected:
        raise ValueError("detection_names do not follow classes.txt")
    _compare_networks(model, image)


def _compare_networks(model: Model, image: bytes) -> None:
    """Before suppression, where near ties would let two right answers differ."""
    if model.lite_network:
        pixels = model.run_stage(stages.DECODE, {"image_bytes": np.array([image], object)})
        expected = model.run_stage(stages.NETWORK, pixels)
        for name, found in model.lite_network.run(pixels["pixels"]).items():
            if not np.allclose(found, expected[name], rtol=0, atol=LARGEST_DIFFERENCE):
                raise ValueError(f"LiteRT and TensorFlow give different {name}")


if __name__ == "__main__":
    try:
        _ask(place(json.loads(sys.stdin.buffer.readline())), sys.stdin.buffer.read())
    except Exception as error:
        print(str(error).strip().partition("\n")[0])
        raise
    os._exit(0)  # TensorFlow's teardown takes a second.
