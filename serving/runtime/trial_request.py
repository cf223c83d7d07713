"""The program of the serving check. It takes a version's folder, and an image on stdin."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from shelfsight.serving.runtime import lite_encoder
from shelfsight.serving.runtime.chain import Stage, Tensors
from shelfsight.serving.runtime.lite_chain import lite_chain
from shelfsight.serving.runtime.lite_network import LiteNetwork
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.serving.runtime.photo import Photo
from shelfsight.storage.paths import place
from shelfsight.storage.version import (
    DECODE,
    DEFAULT_SIGNATURE,
    ENCODE,
    NAME,
    NETWORK,
    PICTURE,
    ModelVersion,
)

LARGEST_DIFFERENCE = 1e-3  # In a score, or in a box's edge as a share of the image.
LEAST_COSINE = 0.9  # LiteRT rounds the encoder's activations to 8 bits, and TensorFlow does not.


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
    if version.lite_network_file.exists() or model.recognizer:
        _compare_with_tensorflow(model, version, image)


def _compare_with_tensorflow(model: LoadedModel, version: ModelVersion, image: bytes) -> None:
    """Both get TensorFlow's pixels. Pillow's may differ by a level, which moves the scores more."""
    inputs = {"image_bytes": np.array([image], object)}
    with ThreadPoolExecutor() as pool:  # A first run takes a second, on one core.
        whole = pool.submit(model.call, DEFAULT_SIGNATURE, inputs)
        if version.lite_network_file.exists():
            decoded = model.call(DECODE, inputs)
            _compare_network(model, version, decoded["pixels"][:1])
        if model.recognizer:
            _compare_encoder(model, version, inputs)
        if chain := lite_chain(version):
            chain.stages |= {DECODE: lambda _: decoded}
            if model.recognizer:
                chain.stages[NAME] = partial(_checked_naming, model, chain.stages[NAME])
                chain.detect(Photo(image))
            else:
                _require_same_best(chain.detect(Photo(image)), whole.result())
        whole.result()


def _compare_network(model: LoadedModel, version: ModelVersion, pixels: np.ndarray) -> None:
    found = LiteNetwork(version.lite_network_file.read_bytes()).run(pixels)
    for name, expected in sorted(model.call(NETWORK, {"pixels": pixels}).items()):
        _require_close(name, found[name], expected)


def _checked_naming(model: LoadedModel, name: Stage, **inputs: np.ndarray) -> Tensors:
    _require_same_best(answer := name(**inputs), model.call(NAME, inputs))
    return answer


def _require_same_best(*answers: Tensors) -> None:
    """Near ties let right answers differ in all else."""
    _require_close("detections", *(x["detection_scores"].max() for x in answers))


def _compare_encoder(model: LoadedModel, version: ModelVersion, inputs: Tensors) -> None:
    crops = model.call(PICTURE, inputs)
    found = lite_encoder.shared(version.lite_encoder_file).features(crops["crops"][0])
    if not found @ model.call(ENCODE, crops)["features"][0] >= LEAST_COSINE:
        raise ValueError("LiteRT and TensorFlow give different embeddings")


def _require_close(name: str, found: np.ndarray, expected: np.ndarray) -> None:
    if not np.allclose(found, expected, rtol=0, atol=LARGEST_DIFFERENCE):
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
