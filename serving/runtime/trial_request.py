"""The program of the serving check. It takes a version's folder, and an image on stdin."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf

from shelfsight.serving.runtime.lite_network import LiteNetwork
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.storage.paths import place
from shelfsight.storage.version import DECODE, DEFAULT_SIGNATURE, NETWORK, SUPPRESS, ModelVersion

LARGEST_DIFFERENCE = 1e-3  # In a score, or in a box's edge as a share of the image.


def ask(folder: Path, image: bytes) -> None:
    version, model = ModelVersion(folder), LoadedModel(folder)
    answer = model.detect(image)
    count = answer["num_detections"]
    for name in ("detection_boxes", "detection_scores"):
        if not np.all((answer[name] >= 0) & (answer[name] <= 1)):
            raise ValueError(f"{name} holds values outside 0 to 1")
    classes = version.classes()
    expected = [classes[label - 1].encode() for label in answer["detection_classes"][:count]]
    if list(answer["detection_names"][:count]) != expected:
        raise ValueError("detection_names do not follow classes.txt")
    # Also where this machine's GPU would leave the file unused: the server's may have none.
    if version.lite_network_file.exists():
        network = LiteNetwork(version.lite_network_file.read_bytes())
        _compare_with_tensorflow(model, network, image)


def _compare_with_tensorflow(model: LoadedModel, network: LiteNetwork, image: bytes) -> None:
    """All before suppression. After it only the best score: near ties let right answers differ."""
    inputs = {"image_bytes": np.array([image], object)}
    with ThreadPoolExecutor() as pool:  # A first run takes a second, on one core.
        whole = pool.submit(model.call, DEFAULT_SIGNATURE, inputs)
        pixels = model.call(DECODE, inputs)
        expected = model.call(NETWORK, pixels)
    found = network.run(pixels["pixels"])
    found["detections"] = model.call(SUPPRESS, found)["detection_scores"].max()
    expected["detections"] = whole.result()["detection_scores"].max()
    for name in found:
        if not np.allclose(found[name], expected[name], rtol=0, atol=LARGEST_DIFFERENCE):
            raise ValueError(f"LiteRT and TensorFlow give different {name}")


if __name__ == "__main__":
    # A GPU's TF32 keeps 10 bits of each factor, too few to compare with LiteRT.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        ask(place(sys.argv[1]), sys.stdin.buffer.read())
    except Exception as error:
        print(str(error).strip().partition("\n")[0] or type(error).__name__)
        raise
    os._exit(0)  # TensorFlow's teardown takes a second.
