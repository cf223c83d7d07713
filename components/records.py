"""Reads back what ExampleGen wrote."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from shelfsight.data import record_keys as keys
from shelfsight.evaluation.scoring.boxes import GroundTruth, name_array, to_pixels
from shelfsight.storage.paths import place


@dataclass(frozen=True)
class Record:
    file: str
    sha256: str
    content: bytes
    width: int
    height: int
    truth: GroundTruth


def parse(serialized: bytes) -> Record:
    features = tf.train.Example.FromString(serialized).features.feature
    file, sha256, content = (
        features[key].bytes_list.value[0] for key in (keys.FILENAME, keys.SHA256, keys.ENCODED)
    )
    width, height = (features[key].int64_list.value[0] for key in (keys.WIDTH, keys.HEIGHT))
    corners = [features[k].float_list.value for k in (keys.XMIN, keys.YMIN, keys.XMAX, keys.YMAX)]
    truth = GroundTruth(
        name_array(name.decode() for name in features[keys.LABEL_TEXT].bytes_list.value),
        to_pixels(list(zip(*corners, strict=True)), width, height),
        np.array(features[keys.DIFFICULT].int64_list.value, bool),
    )
    return Record(file.decode(), sha256.decode(), content, width, height, truth)


def eval_records(examples_uri: str) -> Iterator[Record]:
    shards = sorted(map(str, (place(examples_uri) / "Split-eval").iterdir()))
    return map(parse, tf.data.TFRecordDataset(shards, "GZIP").as_numpy_iterator())
