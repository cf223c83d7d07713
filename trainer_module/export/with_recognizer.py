"""The SavedModel that finds, crops, names and suppresses, in stock TensorFlow ops."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from shelfsight.storage import version as stages
from shelfsight.storage.paths import plain_path
from shelfsight.storage.version import ModelVersion
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.export import lite_stages
from shelfsight.trainer_module.export.finding import candidates_of
from shelfsight.trainer_module.export.signatures import (
    Tensors,
    Threshold,
    each_photo,
    for_each,
    outputs,
    save_model,
    taking,
)
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.recognizer import siglip
from shelfsight.trainer_module.models.recognizer.naming import (
    Namer,
    Objects,
    count_worth_naming,
    find_objects,
)
from shelfsight.trainer_module.models.recognizer.siglip import SIDE, WIDTH, Weight
from shelfsight.trainer_module.models.suppression import Detections
from shelfsight.transforms.cropping import crop

_IMAGES, _FEATURES = ([None], tf.string), ([None, WIDTH], tf.float32)
_DETECTIONS = Detections(tf.float32, tf.float32, tf.int32)


@taking(([], tf.string), ([None, 4], tf.float32))
def crops_of(content: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    return crop(content, boxes, SIDE)


class ExportedDetector:
    """The first stages of a Trainer's export, so that any detector will do, untouched."""

    def __init__(self, version: ModelVersion) -> None:
        with plain_path(version.folder) as folder:
            self._loaded = tf.saved_model.load(str(folder))
        if stages.NETWORK not in self._loaded.signatures:
            raise InputError("This needs a model that Shelfsight's own `run_fn` exported.")
        finding = (stages.DECODE, stages.NETWORK, stages.PLACE)
        self.stages = {name: x for name, x in self._loaded.signatures.items() if name in finding}
        self.class_count = self.stages[stages.NETWORK].structured_outputs["scores"].shape[-1]
        self.voting_iou = DETECTORS[version.settings()["model"]].voting_iou

    def candidates(self, content: tf.Tensor | bytes) -> Tensors:
        return candidates_of(self.stages, content)

    def objects(self, boxes: tf.Tensor, scores: tf.Tensor) -> Objects:
        return find_objects(boxes[0], scores[0], self.voting_iou)


def export_with_recognizer(
    folder: Path, detector: ExportedDetector | None, weights: Mapping[str, Weight], namer: Namer
) -> None:
    """With no detector, it is a classifier."""

    def signatures(module: tf.Module, threshold: Threshold) -> dict[str, Any]:
        encode = _encoder(module, weights, merge_tokens=detector is not None)

        @taking(_IMAGES)
        def picture(image_bytes: tf.Tensor) -> Tensors:
            square = tf.TensorSpec((SIDE, SIDE, 3), tf.uint8)
            whole = tf.constant([[0.0, 0, 1, 1]])
            return {"crops": for_each(lambda one: crops_of(one, whole)[0], image_bytes, square)}

        @taking(_FEATURES)
        def project(features: tf.Tensor) -> Tensors:
            return {"embeddings": namer.embeddings(features)}

        @taking(_IMAGES)
        def embed(image_bytes: tf.Tensor) -> Tensors:
            return project(**encode(**picture(image_bytes)))

        shared = {stages.PICTURE: picture, stages.ENCODE: encode, stages.PROJECT: project}
        shared[stages.EMBED_SIGNATURE] = embed
        if detector:
            return shared | _of_detector(detector, encode, namer, threshold)
        return shared | _of_classifier(picture, encode, namer)

    save_model(folder, namer.classes, signatures)
    version = ModelVersion(folder)
    lite_stages.write_projection(version, namer)
    if detector:
        lite_stages.write_naming(version, namer, detector.class_count, detector.voting_iou)
    else:
        lite_stages.write_classifying(version, namer)


def _encoder(module: tf.Module, weights: Mapping[str, Weight], merge_tokens: bool) -> Callable:
    """Its weights are the model's only variables, so all versions have the same file of those."""
    kernels = {name: weight for name, weight in weights.items() if weight.scales is not None}
    floats = {n: w.values if w.scales is None else w.scales[:, None] for n, w in weights.items()}
    integers = {name: weight.values for name, weight in kernels.items()}
    module.floats, module.integers = (
        tf.Variable(np.concatenate([x.ravel() for x in group.values()]), trainable=False)
        for group in (floats, integers)
    )

    def parts(variable: tf.Variable, arrays: dict[str, np.ndarray]) -> Tensors:
        pieces = tf.split(variable, [x.size for x in arrays.values()])
        return {
            n: tf.reshape(piece, arrays[n].shape) for n, piece in zip(arrays, pieces, strict=True)
        }

    @taking(([None, SIDE, SIDE, 3], tf.uint8))
    def encode(crops: tf.Tensor) -> Tensors:
        tensors = parts(module.floats, floats)
        for name, values in parts(module.integers, integers).items():
            tensors[name] *= tf.cast(values, tf.float32)

        def of_one(pixels: tf.Tensor) -> tf.Tensor:
            return siglip.embed(pixels[None], tensors, merge_tokens)[0]

        return {"features": for_each(of_one, crops, tf.TensorSpec([WIDTH]))}

    return encode


def _of_detector(
    detector: ExportedDetector, encode: Callable, namer: Namer, threshold: Threshold
) -> dict[str, Any]:
    classes = detector.class_count

    @taking(([], tf.string), ([1, None, 4], tf.float32), ([1, None, classes], tf.float32))
    def cut(content: tf.Tensor, boxes: tf.Tensor, scores: tf.Tensor) -> Tensors:
        objects = detector.objects(boxes, scores)
        sure = objects.boxes[: count_worth_naming(objects)]
        return objects._asdict() | {"crops": crops_of(content, sure)}

    @taking(([None, 4], tf.float32), ([None], tf.float32), ([None, classes], tf.float32), _FEATURES)
    def name(
        boxes: tf.Tensor, objectness: tf.Tensor, probabilities: tf.Tensor, features: tf.Tensor
    ) -> Tensors:
        served = threshold()
        named = namer.name_objects(Objects(boxes, objectness, probabilities), features, served)
        return outputs(Detections(*(x[None] for x in named)), namer.classes, served)

    @taking(_IMAGES)
    def detect(image_bytes: tf.Tensor) -> Tensors:
        def of_one(content: tf.Tensor) -> Tensors:
            objects = cut(content, **detector.candidates(content))
            features = encode(objects.pop("crops"))
            return name(**objects, **features)

        return each_photo(of_one, image_bytes, name)

    return detector.stages | {stages.CROP: cut, stages.NAME: name, stages.DEFAULT_SIGNATURE: detect}


def _of_classifier(picture: Callable, encode: Callable, namer: Namer) -> dict[str, Any]:
    @taking(_FEATURES)
    def name(features: tf.Tensor) -> Tensors:
        found, thresholds = for_each(namer.name_photo, features[:, None], (_DETECTIONS, tf.float32))
        return outputs(found, namer.classes, thresholds)

    @taking(_IMAGES)
    def classify(image_bytes: tf.Tensor) -> Tensors:
        return name(**encode(**picture(image_bytes)))

    return {stages.NAME: name, stages.DEFAULT_SIGNATURE: classify}
