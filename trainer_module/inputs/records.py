"""Reading the records that Transform wrote."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from shelfsight.data import record_keys as keys
from shelfsight.transforms.preprocessing import PIXELS

_CORNERS = (keys.YMIN, keys.XMIN, keys.YMAX, keys.XMAX)
_FEATURES = {
    PIXELS: tf.io.FixedLenFeature([], tf.string),
    keys.HEIGHT: tf.io.FixedLenFeature([], tf.int64),
    keys.WIDTH: tf.io.FixedLenFeature([], tf.int64),
    **dict.fromkeys(_CORNERS, tf.io.RaggedFeature(tf.float32)),
    keys.LABEL: tf.io.RaggedFeature(tf.int64),
    keys.LABEL_TEXT: tf.io.RaggedFeature(tf.string),
    keys.DIFFICULT: tf.io.RaggedFeature(tf.int64),
}


class Record(NamedTuple):
    pixels: tf.Tensor
    boxes: tf.Tensor
    labels: tf.Tensor
    names: tf.Tensor
    difficult: tf.Tensor
    original_size: tf.Tensor  # Height and width.


@tf.autograph.experimental.do_not_convert
def parse(serialized: tf.Tensor, tiled: bool = False) -> Record:
    features = tf.io.parse_single_example(serialized, _FEATURES)
    if tiled:
        pixels = tf.io.decode_jpeg(features[PIXELS], 3, dct_method="INTEGER_ACCURATE")
    else:
        pixels = tf.io.parse_tensor(features[PIXELS], tf.uint8)
    return Record(
        tf.ensure_shape(pixels, (None, None, 3)),
        tf.stack([features[corner] for corner in _CORNERS], axis=1),
        tf.cast(features[keys.LABEL], tf.int32),
        features[keys.LABEL_TEXT],
        features[keys.DIFFICULT] > 0,
        tf.stack([features[keys.HEIGHT], features[keys.WIDTH]]),
    )


def read(files: list[str] | tf.Tensor) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(files, compression_type="GZIP")


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """tf.data's tuner sleeps for up to a minute, and often misses the call to end its iterator."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def parsed(files: list[str], tiled: bool = False) -> Iterator[Record]:
    return untuned(read(files).map(partial(parse, tiled=tiled))).as_numpy_iterator()
