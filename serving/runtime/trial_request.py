"""The program of the serving check. Its stdin names a model and an Examples artifact, in JSON."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf

from shelfsight.data import record_keys as keys
from shelfsight.serving.runtime.lite_network import LiteNetwork
from shelfsight.serving.runtime.model import LoadedModel, Tensors
from shelfsight.storage.paths import place
from shelfsight.storage.version import DECODE, DEFAULT_SIGNATURE, NETWORK, ModelVersion

LARGEST_DIFFERENCE = 1e-3  # In a score, or in a box's edge as a share of the image.


def _first_eval_image(examples: Path) -> bytes:
    shards = sorted(map(str, (examples / "Split-eval").iterdir()))
    record = next(tf.data.TFRecordDataset(shards, "GZIP").as_numpy_iterator())
    return tf.train.Example.FromString(record).features.feature[keys.ENCODED].bytes_list.value[0]


def _ask(saved_model: Path, image: bytes) -> None:
    model = LoadedModel(saved_model)
    answer = model.detect(image)
    count = answer["num_detections"]
    for name in ("detection_boxes", "detection_scores"):
        if not np.all((answer[name] >= 0) & (answer[name] <= 1)):
            raise ValueError(f"{name} holds values outside 0 to 1")
    classes = ModelVersion(saved_model).classes()
    expected = [classes[label - 1].encode() for label in answer["detection_classes"][:count]]
    if list(answer["detection_names"][:count]) != expected:
        raise ValueError("detection_names do not follow classes.txt")
    if model.lite_network:
        _compare_with_tensorflow(model, model.lite_network, image, answer)


def _compare_with_tensorflow(
    model: LoadedModel, network: LiteNetwork, image: bytes, answer: Tensors
) -> None:
    """All before suppression. After it only the best score: near ties let right answers differ."""
    inputs = {"image_bytes": np.array([image], object)}
    with ThreadPoolExecutor() as pool:  # A first run takes a second, on one core.
        whole = pool.submit(model.call, DEFAULT_SIGNATURE, inputs)
        pixels = model.call(DECODE, inputs)
        expected = model.call(NETWORK, pixels)
    found = network.run(pixels["pixels"]) | {"detections": answer["detection_scores"].max()}
    expected["detections"] = whole.result()["detection_scores"].max()
    for name in found:
        if not np.allclose(found[name], expected[name], rtol=0, atol=LARGEST_DIFFERENCE):
            raise ValueError(f"LiteRT and TensorFlow give different {name}")


if __name__ == "__main__":
    try:
        saved_model, examples = map(place, json.load(sys.stdin))
        _ask(saved_model, _first_eval_image(examples))
    except Exception as error:
        print(str(error).strip().partition("\n")[0])
        raise
    os._exit(0)  # TensorFlow's teardown takes a second.
