"""The small stages as LiteRT files. With them, a version answers without TensorFlow.

They are the SavedModel's own functions. `serving/runtime/lite_chain.py` runs them.
"""

from collections.abc import Callable

import tensorflow as tf

from shelfsight.storage.version import CROP, LAY_OUT, NAME, PLACE, PROJECT, SUPPRESS, ModelVersion
from shelfsight.trainer_module.export.litert import converted_stage
from shelfsight.trainer_module.export.signatures import Tensors, numbers
from shelfsight.trainer_module.models.detector import Candidates
from shelfsight.trainer_module.models.recognizer.naming import (
    Namer,
    Objects,
    count_worth_naming,
    find_objects,
)
from shelfsight.trainer_module.models.recognizer.siglip import SIDE, WIDTH
from shelfsight.trainer_module.models.suppression import suppress_one
from shelfsight.transforms.cropping import side_to_decode, with_margin
from shelfsight.transforms.tiles import lay_out, place_in_photo, resized_shape
from shelfsight.transforms.tiling import Tiling

_THRESHOLD, _FEATURES = tf.TensorSpec([1]), tf.TensorSpec([1, WIDTH])


def write_tiling(version: ModelVersion, tiling: Tiling, size: int, scores: tf.TensorShape) -> None:
    """`scores` is the shape of the network's."""

    def of_photo(shape: tf.Tensor) -> Tensors:
        resized = resized_shape(shape, tiling, size)
        windows, least = lay_out(resized, size, tiling.overlap)
        return {"shape": resized, "windows": windows, "least": least}

    def place(**tile: tf.Tensor) -> Tensors:
        return Candidates(*place_in_photo(**tile, overlap=tiling.overlap))._asdict()

    _write(version, LAY_OUT, of_photo, shape=tf.TensorSpec([2], tf.int32))
    where = {"windows": tf.TensorSpec([1, 4]), "least": tf.TensorSpec([1])}
    _write(version, PLACE, place, **_candidates(*scores[1:]), **where)


def write_suppression(version: ModelVersion, classes: int, voting_iou: float | None) -> None:
    def suppress(boxes: tf.Tensor, scores: tf.Tensor, threshold: tf.Tensor) -> Tensors:
        return numbers(suppress_one(boxes[0], scores[0], voting_iou, threshold[0]))

    _write(version, SUPPRESS, suppress, **_candidates(None, classes), threshold=_THRESHOLD)


def write_naming(
    version: ModelVersion, namer: Namer, classes: int, voting_iou: float | None
) -> None:
    """For a detector of so many classes."""

    def cut(boxes: tf.Tensor, scores: tf.Tensor) -> Tensors:
        objects = find_objects(boxes[0], scores[0], voting_iou)
        sure = objects.boxes[: count_worth_naming(objects)]
        where = {"crop_boxes": with_margin(sure), "side": side_to_decode(sure, SIDE)[None]}
        return objects._asdict() | where

    def name(features: tf.Tensor, threshold: tf.Tensor, **objects: tf.Tensor) -> Tensors:
        return numbers(namer.name_objects(Objects(**objects), features, threshold[0]))

    _write(version, CROP, cut, **_candidates(None, classes))
    shapes = Objects([None, 4], [None], [None, classes])._asdict() | {"features": [None, WIDTH]}
    inputs = {key: tf.TensorSpec(shape) for key, shape in shapes.items()}
    _write(version, NAME, name, **inputs, threshold=_THRESHOLD)


def write_classifying(version: ModelVersion, namer: Namer) -> None:
    def name(features: tf.Tensor) -> Tensors:
        found, threshold = namer.name_photo(features)
        return numbers(found) | {"score_threshold": threshold[None]}

    _write(version, NAME, name, features=_FEATURES)


def write_projection(version: ModelVersion, namer: Namer) -> None:
    def project(features: tf.Tensor) -> Tensors:
        return {"embeddings": namer.embeddings(features)}

    _write(version, PROJECT, project, features=_FEATURES)


def _candidates(count: int | None, classes: int) -> dict[str, tf.TensorSpec]:
    return {"boxes": tf.TensorSpec([1, count, 4]), "scores": tf.TensorSpec([1, count, classes])}


def _write(version: ModelVersion, name: str, stage: Callable, **inputs: tf.TensorSpec) -> None:
    version.lite_stage_file(name).write_bytes(converted_stage(stage, **inputs))
