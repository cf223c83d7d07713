"""The Beam pipeline from a Dataset to sharded TFRecords, for ExampleGen and `convert` alike."""

import hashlib
import math
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apache_beam as beam
import tensorflow as tf
from apache_beam.io.filesystems import FileSystems

from shelfsight.data import record_keys as keys
from shelfsight.data.annotation import SPLITS, Dataset, LabelledImage
from shelfsight.data.images import to_model_input
from shelfsight.data.manifest import manifest_files
from shelfsight.support.errors import InputError, ShelfsightError

IMAGES_PER_SHARD = 256
PIXELS_PER_SHARD = 400_000_000  # About 100 MB of photos.


@dataclass(frozen=True)
class Shard:
    """One file to write. Only these labels pass through Beam; each worker reads its own pixels."""

    path: str
    images: tuple[LabelledImage, ...]

    @property
    def compression(self) -> str:
        return "GZIP" if self.path.endswith(".gz") else ""


def write_records(
    dataset: Dataset, folder: str, pipeline: beam.Pipeline, gzip: bool
) -> list[Shard]:
    """Runs the pipeline, checks what it wrote, and adds the class list and the manifest."""
    root = dataset.root.resolve()
    shards = list(plan_shards(dataset, folder, gzip))
    labels = {name: label for label, name in enumerate(dataset.classes, start=1)}
    for split in SPLITS:
        tf.io.gfile.makedirs(FileSystems.join(folder, f"Split-{split}"))
    with pipeline:
        _ = (
            pipeline
            | "PlanShards" >> beam.Create(shards)
            | "WriteShards" >> beam.Map(write_shard, root, folder, labels, dataset.whole_photos)
        )
    for shard in shards:
        _verify(shard, root)
    for name, content in manifest_files(dataset).items():
        with FileSystems.create(FileSystems.join(folder, name)) as file:
            file.write(content)
    return shards


def plan_shards(dataset: Dataset, folder: str, gzip: bool) -> Iterator[Shard]:
    for split in SPLITS:
        # File names often follow the class. The hash mixes them, and the same way in every run.
        images = [image for image in dataset.images if image.split == split]
        images.sort(key=lambda image: image.sha256)
        pixels = sum(image.width * image.height for image in images)
        count = math.ceil(max(len(images) / IMAGES_PER_SHARD, pixels / PIXELS_PER_SHARD))
        for index in range(count):
            name = f"{split}-{index:05}-of-{count:05}.tfrecord{'.gz' if gzip else ''}"
            yield Shard(FileSystems.join(folder, f"Split-{split}", name), (*images[index::count],))


def write_shard(
    shard: Shard, root: Path, folder: str, labels: dict[str, int], whole_photos: bool
) -> None:
    # A runner may try a shard twice, so it gets its name when whole.
    unfinished = FileSystems.join(folder, f"{uuid.uuid4().hex}.unfinished")
    # TFX expects gzip, but the images are compressed already.
    options = tf.io.TFRecordOptions(shard.compression, compression_level=0)
    with tf.io.TFRecordWriter(unfinished, options) as writer:
        for image in shard.images:
            if content := _read_unchanged(root, image):  # If not, `_verify` names the file.
                example = to_example(image, content, labels, whole_photos)
                writer.write(example.SerializeToString(deterministic=True))
    FileSystems.rename([unfinished], [shard.path])


def to_example(
    image: LabelledImage, content: bytes, labels: dict[str, int], whole_photo: bool = False
) -> tf.train.Example:
    encoded, objects = to_model_input(content), image.objects
    texts = {
        keys.ENCODED: [encoded.content],
        keys.FORMAT: [encoded.format.encode()],
        keys.FILENAME: [image.record_name.encode()],
        keys.SHA256: [image.sha256.encode()],
        keys.LABEL_TEXT: [item.name.encode() for item in objects],
    }
    integers = {
        keys.HEIGHT: [image.height],
        keys.WIDTH: [image.width],
        keys.CHANNELS: [3],
        keys.SHAPE: [image.height, image.width, 3],
        keys.LABEL: [labels[item.name] for item in objects],
        keys.DIFFICULT: [int(item.difficult) for item in objects],
        keys.TRUNCATED: [int(item.truncated) for item in objects],
    }
    fractions = {
        keys.XMIN: [item.box[0] / image.width for item in objects],
        keys.YMIN: [item.box[1] / image.height for item in objects],
        keys.XMAX: [item.box[2] / image.width for item in objects],
        keys.YMAX: [item.box[3] / image.height for item in objects],
    }
    if whole_photo:
        texts[keys.CLASS_TEXT], integers[keys.CLASS_LABEL] = (
            texts[keys.LABEL_TEXT],
            integers[keys.LABEL],
        )
    kinds: dict[str, Any] = {"bytes_list": texts, "int64_list": integers, "float_list": fractions}
    features = {
        key: tf.train.Feature(**{kind: {"value": values}})
        for kind, lists in kinds.items()
        for key, values in lists.items()
    }
    return tf.train.Example(features=tf.train.Features(feature=features))


def _read_unchanged(root: Path, image: LabelledImage) -> bytes | None:
    try:
        with FileSystems.open(str(root / image.file)) as file:
            content = file.read()
    except OSError:
        return None
    return content if hashlib.sha256(content).hexdigest() == image.sha256 else None


def _verify(shard: Shard, root: Path) -> None:
    """Counts the records on disk: Beam's Dask runner, for one, loses some and reports success."""
    written = 0
    if FileSystems.exists(shard.path):
        written = sum(1 for _ in tf.data.TFRecordDataset(shard.path, shard.compression))
    if written == len(shard.images):
        return
    for image in shard.images:
        if not _read_unchanged(root, image):
            raise InputError(f"{root / image.file} changed after it was read. Run again.")
    raise ShelfsightError(
        f"{shard.path} holds {written} records for {len(shard.images)} images. "
        "The Beam runner lost some, or its workers can't read the data folder."
    )
