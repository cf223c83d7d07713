"""Calls the Trainer's function on a VOC folder without the rest of TFX, which takes longer."""

from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from shelfsight.data import record_keys as keys
from shelfsight.data.images import open_upright
from shelfsight.data.manifest import manifest_files, read_manifest
from shelfsight.data.reading import read_dataset
from shelfsight.trainer_module.config import trainer_config
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.transforms.preprocessing import PIXELS


def record(pixels, boxes=(), labels=(), classes=(), tiled=False):
    """As Transform writes it. Boxes are ymin, xmin, ymax, xmax from 0 to 1."""
    example = tf.train.Example()
    feature = example.features.feature
    encode = tf.io.encode_jpeg if tiled else tf.io.serialize_tensor
    feature[PIXELS].bytes_list.value.append(encode(pixels).numpy())
    for key, side in zip((keys.HEIGHT, keys.WIDTH), pixels.shape, strict=False):
        feature[key].int64_list.value.append(side)
    for index, key in enumerate((keys.YMIN, keys.XMIN, keys.YMAX, keys.XMAX)):
        feature[key].float_list.value.extend(box[index] for box in boxes)
    feature[keys.LABEL].int64_list.value.extend(labels)
    feature[keys.LABEL_TEXT].bytes_list.value.extend(classes[n - 1].encode() for n in labels)
    feature[keys.DIFFICULT].int64_list.value.extend(0 for _ in labels)
    return example.SerializeToString()


def write_split(folder, records):
    folder.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / "records.gz"), "GZIP") as writer:
        for one in records:
            writer.write(one)


def write_records(data, folder, size):
    dataset = read_dataset(data)
    classes = list(dataset.classes)

    def convert(image):
        pixels = np.asarray(open_upright((data / image.file).read_bytes()).resize((size, size)))
        scale = np.tile([image.width, image.height], 2)
        boxes = [(item.box / scale)[[1, 0, 3, 2]] for item in image.objects]
        return record(pixels, boxes, [classes.index(o.name) + 1 for o in image.objects], classes)

    for name, content in manifest_files(dataset).items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for split in ("train", "eval"):
        write_split(folder / split, [convert(i) for i in dataset.images if i.split == split])


def trainer_arguments(records, folder, **options):
    return SimpleNamespace(
        custom_config=trainer_config(
            TrainingOptions(**{"model": "ssd_mobile"} | options),
            read_manifest(records),
            folder / "checkpoints",
        ),
        train_files=[f"{records}/train/*"],
        eval_files=[f"{records}/eval/*"],
        model_run_dir=str(folder / "run"),
        serving_model_dir=str(folder / "model"),
    )
