"""What the files compute. It is the served model's own code, from pixels on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from shelfsight.storage.version import NETWORK, PLACE, ModelVersion
from shelfsight.trainer_module.export.finding import Stages
from shelfsight.trainer_module.export.signatures import Tensors, numbers
from shelfsight.trainer_module.export.with_recognizer import ExportedDetector
from shelfsight.trainer_module.models.detector import Candidates
from shelfsight.trainer_module.models.recognizer import siglip
from shelfsight.trainer_module.models.recognizer.naming import Namer, Objects, count_worth_naming
from shelfsight.trainer_module.models.recognizer.siglip import Weight
from shelfsight.trainer_module.models.suppression import Detections, padded, suppress_one
from shelfsight.transforms.cropping import with_margin
from shelfsight.transforms.tiles import Tiles, lay_out, resized_shape
from shelfsight.transforms.tiling import FILL, Tiling


@dataclass(frozen=True)
class Graph:
    """Large weights come as further inputs, which the converters handle far faster."""

    compute: Callable[..., Tensors]
    inputs: dict[str, tf.TensorSpec]
    weights: Mapping[str, Weight] = field(default_factory=dict)

    @property
    def weight_inputs(self) -> dict[str, Weight]:
        return {f"weight_{number}": weight for number, weight in enumerate(self.weights.values())}

    @property
    def specs(self) -> list[tf.TensorSpec]:
        own = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in self.inputs.items()]
        return own + [tf.TensorSpec(x.values.shape, name=n) for n, x in self.weight_inputs.items()]

    def traced(self) -> Callable:
        def call(*tensors: tf.Tensor) -> Tensors:
            given, weights = tensors[: len(self.inputs)], tensors[len(self.inputs) :]
            more = [dict(zip(self.weights, weights, strict=True))] if weights else []
            return self.compute(*more, *given)

        return tf.function(call, input_signature=self.specs, autograph=False)


def finder(
    version: ModelVersion, threshold: float, namer: Namer | None, photo: tuple[int, int] | None
) -> Graph:
    """With a recognizer it gives the objects worth naming. `photo` is a width and a height."""
    detector, settings = ExportedDetector(version), version.settings()
    size, tiling = settings["input_size"], settings.get("tiling") and Tiling(**settings["tiling"])
    shape = [size, size]
    if tiling:
        shape = resized_shape((photo or tiling.usual_photo)[::-1], tiling, size).numpy().tolist()
        windows, least = (x.numpy() for x in lay_out(shape, size, tiling.overlap))

    def compute(images: tf.Tensor) -> Tensors:
        if tiling:
            found = _of_tiles(detector.stages, Tiles(_tiles(images, windows, size), windows, least))
        else:
            found = detector.stages[NETWORK](pixels=images)
        boxes, scores = _with_sure_box(found["boxes"], found["scores"])
        if namer:
            return _objects(detector.objects(boxes, scores), namer)
        kept = suppress_one(boxes[0], scores[0], detector.voting_iou, threshold)
        return numbers(_without_first(kept))

    return Graph(compute, {"images": tf.TensorSpec([1, *shape, 3], tf.uint8)})


def recognizer(namer: Namer, weights: Mapping[str, Weight], threshold: float) -> Graph:
    """Names one object of the finder's."""

    def compute(
        weights: Tensors, images: tf.Tensor, score: tf.Tensor, probabilities: tf.Tensor
    ) -> Tensors:
        # The second stands for the objects that are not worth naming, and scores 0.
        boxes, scores = tf.constant([[0.0, 0, 1, 1]] * 2), tf.pad(score, [(0, 1)])
        whole = Objects(boxes, scores, tf.tile(probabilities, [2, 1]))
        features = siglip.embed(images, weights, merge_tokens=True)
        return numbers(namer.name_objects(whole, features, threshold))

    known = max(len(namer.trained), 1)
    inputs = {"score": tf.TensorSpec([1]), "probabilities": tf.TensorSpec([1, known])}
    return Graph(compute, _CROP | inputs, weights)


def classifier(namer: Namer, weights: Mapping[str, Weight]) -> Graph:
    def compute(weights: Tensors, images: tf.Tensor) -> Tensors:
        return numbers(namer.name_photo(siglip.embed(images, weights))[0])

    return Graph(compute, _CROP, weights)


_CROP = {"images": tf.TensorSpec([1, siglip.SIDE, siglip.SIDE, 3], tf.uint8)}


def _with_sure_box(boxes: tf.Tensor, scores: tf.Tensor) -> Candidates:
    """Some runtimes' ops refuse empty tensors. A sure box of no size keeps all from being so."""
    sure = 9 * tf.one_hot([[0]], scores.shape[-1])  # No real box may tie with it.
    return Candidates(tf.pad(boxes, [(0, 0), (1, 0), (0, 0)]), tf.concat([sure, scores], axis=1))


def _without_first(found: Detections) -> Detections:
    return padded(Detections(*(rows[1:] for rows in found)))


def _objects(objects: Objects, namer: Namer) -> Tensors:
    """Their classes are the detector's own guesses."""
    count = count_worth_naming(objects)
    boxes, scores, probabilities = (x[:count] for x in objects)
    first = 1 if len(namer.trained) else namer.fallback + 1
    labels = tf.argmax(probabilities, axis=1, output_type=tf.int32) + first
    more = _without_first(padded(Detections(with_margin(boxes), probabilities, labels)))
    return numbers(_without_first(padded(Detections(boxes, scores, labels)))) | {
        "crop_boxes": more.boxes[None],
        "probabilities": more.scores[None],
    }


def _of_tiles(stages: Stages, tiles: Tiles) -> Tensors:
    """As `candidates_of_tiles`, in a loop whose shapes are all fixed, as LiteRT needs them."""
    count, like = len(tiles.windows), stages[PLACE].structured_outputs  # type: ignore[attr-defined]

    def add(index: tf.Tensor, found: Tensors) -> tuple[tf.Tensor, Tensors]:
        pixels, windows, least = (tf.gather(x, index[None]) for x in tiles)
        new = stages[PLACE](**stages[NETWORK](pixels=pixels), windows=windows, least=least)
        rows = {name: tf.reshape(x, [1, *like[name].shape[1:]]) for name, x in new.items()}
        return index + 1, {name: tf.concat([found[name][1:], rows[name]], 0) for name in rows}

    empty = {name: tf.zeros([count, *x.shape[1:]]) for name, x in like.items()}
    _, found = tf.while_loop(lambda index, _: index < count, add, (tf.constant(0), empty))
    return {name: tf.reshape(x, [1, -1, x.shape[-1]]) for name, x in found.items()}


def _tiles(images: tf.Tensor, windows: np.ndarray, size: int) -> tf.Tensor:
    """As `cut_tiles`, in ops that both formats have."""
    shape = images.shape[1:3].as_list()
    corners = np.rint(windows * np.tile(shape, 2)).astype(int)
    below, beside = corners[:, 2:].max(axis=0) - shape
    photo = tf.pad(tf.cast(images, tf.float32) - FILL, [(0, 0), (0, below), (0, beside), (0, 0)])

    def cut(top: int, left: int, bottom: int, right: int) -> tf.Tensor:
        part = photo[:, top:bottom, left:right]
        if bottom - top > size:
            part = tf.nn.avg_pool2d(tf.image.resize(part, (2 * size,) * 2), 2, 2, "VALID")
        return tf.cast(part + (FILL + 0.5), tf.uint8)

    return tf.concat([cut(*window) for window in corners.tolist()], axis=0)
