"""Reads back what ExampleGen wrote."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from shelfsight.data import record_keys as keys
from shelfsight.data.annotation import Split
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
    file, content = (features[key].bytes_list.value[0] for key in (keys.FILENAME, keys.ENCODED))
    # Release 0.2.0 did not store it. Most records hold the photo's own bytes.
    [sha256] = features[keys.SHA256].bytes_list.value or [
        hashlib.sha256(content).hexdigest().encode()
    ]
    width, height = (features[key].int64_list.value[0] for key in (keys.WIDTH, keys.HEIGHT))
    corners = [features[k].float_list.value for k in (keys.XMIN, keys.YMIN, keys.XMAX, keys.YMAX)]
    truth = GroundTruth(
        name_array(name.decode() for name in features[keys.LABEL_TEXT].bytes_list.value),
        to_pixels(list(zip(*corners, strict=True)), width, height),
        np.array(features[keys.DIFFICULT].int64_list.value, bool),
    )
    return Record(file.decode(), sha256.decode(), content, width, height, truth)


def shards_of(examples_uri: str, split: Split) -> list[str]:
    return sorted(map(str, (place(examples_uri) / f"Split-{split}").iterdir()))


def read_records(examples_uri: str, split: Split) -> Iterator[Record]:
    return read_shards(shards_of(examples_uri, split))


def read_shards(shards: list[str]) -> Iterator[Record]:
    return map(parse, tf.data.TFRecordDataset(shards, "GZIP").as_numpy_iterator())
