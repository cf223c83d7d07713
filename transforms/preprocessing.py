"""The function of TFX's Transform: it resizes the images and hands the labels on."""

from typing import Any

import tensorflow as tf

from shelfsight.data import record_keys as keys
from shelfsight.transforms.decoding import decode_and_resize
from shelfsight.transforms.tiles import resizer
from shelfsight.transforms.tiling import Tiling

PIXELS = "image/pixels"
"""A serialized uint8 tensor. Transform can't emit uint8, and floats are four times the size.

For tiles it is a JPEG, since such a photo keeps megapixels."""

# Boxes stay sparse: Transform renames ragged outputs, and the trainer would find no boxes.
_HANDED_ON = (
    *(keys.FILENAME, keys.HEIGHT, keys.WIDTH),
    *(keys.XMIN, keys.YMIN, keys.XMAX, keys.YMAX),
    *(keys.LABEL, keys.LABEL_TEXT, keys.DIFFICULT),
)


def preprocessing_fn(inputs: dict[str, Any], custom_config: dict[str, Any]) -> dict[str, Any]:
    size, method = custom_config["input_size"], custom_config["resize_method"]

    def resized(content: tf.Tensor) -> tf.Tensor:
        if tiling := custom_config.get("tiling"):
            photo = resizer(Tiling(**tiling), size, method)(content)
            return tf.io.encode_jpeg(photo, quality=95, chroma_downsampling=False)
        return tf.io.serialize_tensor(decode_and_resize(content, size, method))

    pixels = tf.map_fn(
        resized,
        tf.reshape(inputs[keys.ENCODED], [-1]),
        parallel_iterations=2,  # Bounds how many full-size photos are decoded at once.
    )
    return {PIXELS: pixels} | {key: inputs[key] for key in _HANDED_ON}
