"""The stages of a SavedModel that lead from a photo to its candidates."""

from collections.abc import Callable, Mapping

import tensorflow as tf

from shelfsight.storage.version import DECODE, NETWORK, PLACE
from shelfsight.trainer_module.export.signatures import Tensors, for_each, taking
from shelfsight.trainer_module.models.detector import Candidates
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.transforms.decoding import decode_and_resize
from shelfsight.transforms.tiles import cut_tiles, place_in_photo, resizer
from shelfsight.transforms.tiling import Tiling

Network = Callable[[tf.Tensor], Candidates]
Stages = Mapping[str, Callable[..., Tensors]]


def finding_stages(candidates: Network, options: TrainingOptions, tiling: Tiling | None) -> Stages:
    size, method = options.input_size, options.resize_method

    @taking(([None], tf.string))
    def decode(image_bytes: tf.Tensor) -> Tensors:
        if tiling:
            photo = resizer(tiling, size, method)(image_bytes[0])
            return cut_tiles(photo, size, tiling.overlap)._asdict()
        pixels = tf.map_fn(
            lambda content: decode_and_resize(content, size, method),
            image_bytes,
            fn_output_signature=tf.TensorSpec((size, size, 3), tf.uint8),
            parallel_iterations=2,  # Bounds how many full-size photos are decoded at once.
        )
        return {"pixels": pixels}

    @taking(([None, size, size, 3], tf.uint8))
    def network(pixels: tf.Tensor) -> Tensors:
        return candidates(pixels)._asdict()

    if not tiling:
        return {DECODE: decode, NETWORK: network}
    count, classes = network.get_concrete_function().structured_outputs["scores"].shape[1:]
    shapes = [None, count, 4], [None, count, classes], [None, 4], [None]

    @taking(*((shape, tf.float32) for shape in shapes))
    def place(boxes: tf.Tensor, scores: tf.Tensor, windows: tf.Tensor, least: tf.Tensor) -> Tensors:
        return Candidates(*place_in_photo(boxes, scores, windows, least, tiling.overlap))._asdict()

    return {DECODE: decode, NETWORK: network, PLACE: place}


def candidates_of(stages: Stages, content: tf.Tensor | bytes) -> Tensors:
    """Those of one photo, as a batch of one."""
    decoded = stages[DECODE](image_bytes=tf.reshape(content, [1]))
    if PLACE in stages:
        return candidates_of_tiles(stages, decoded)
    found = stages[NETWORK](**decoded)
    return {name: tf.ensure_shape(x, [1, *x.shape[1:]]) for name, x in found.items()}


def candidates_of_tiles(stages: Stages, tiles: Tensors) -> Tensors:
    def of_one(tile: Tensors) -> Tensors:
        where = {name: tile[name][None] for name in ("windows", "least")}
        return stages[PLACE](**stages[NETWORK](pixels=tile["pixels"][None]), **where)

    found = for_each(of_one, tiles, dict.fromkeys(Candidates._fields, tf.float32))
    return {name: tf.reshape(x, [1, -1, x.shape[-1]]) for name, x in found.items()}
