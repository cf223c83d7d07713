"""Small copies of a few eval images, from the records that were scored."""

from dataclasses import dataclass

import tensorflow as tf
from tfx.dsl.io import fileio

from shelfsight.data import record_keys as keys
from shelfsight.data.drawing import data_uri
from shelfsight.data.images import open_preview

LONGEST_SIDE = 560


@dataclass(frozen=True)
class Photo:
    uri: str
    width: int  # Of the original, which is the scale of its boxes.
    height: int


def read_photos(split_uri: str, files: set[str]) -> dict[str, Photo]:
    shards = [f"{split_uri}/{name}" for name in fileio.listdir(split_uri)]
    photos: dict[str, Photo] = {}
    for record in tf.data.TFRecordDataset(shards, compression_type="GZIP").as_numpy_iterator():
        if len(photos) == len(files):
            break
        features = tf.train.Example.FromString(record).features.feature
        if (file := features[keys.FILENAME].bytes_list.value[0].decode()) in files:
            small = open_preview(features[keys.ENCODED].bytes_list.value[0], LONGEST_SIDE)
            photos[file] = Photo(data_uri(small.image), small.width, small.height)
    return photos
