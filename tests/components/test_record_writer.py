import pickle
import random
from pathlib import Path

import apache_beam as beam
import pytest
import tensorflow as tf
from voc_support import encode, labelled, scene, snapshot, tag, write, xml

from shelfsight.components import record_writer
from shelfsight.components.beam_setup import use_local_runner
from shelfsight.components.record_writer import plan_shards, write_records
from shelfsight.data.annotation import Dataset, LabelledImage
from shelfsight.data.reading import read_dataset
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import InputError, ShelfsightError


def convert(dataset, folder, *beam_args):
    use_local_runner()
    return write_records(dataset, str(folder), beam.Pipeline(argv=list(beam_args)), gzip=True)


def records(folder, split):
    files = sorted(map(str, (folder / f"Split-{split}").iterdir()))
    for record in tf.data.TFRecordDataset(files, "GZIP").as_numpy_iterator():
        features = tf.train.Example.FromString(record).features.feature
        yield {key: list(getattr(f, f.WhichOneof("kind")).value) for key, f in features.items()}


def test_a_record_has_the_keys_of_tf_slim(tmp_path):
    objects = tag("鞋子", (40, 24, 80, 72), "<truncated>1</truncated>")
    objects += tag("bag", (0, 0, 160, 48), "<difficult>1</difficult>")
    data = write(tmp_path / "data", labelled("train/a", "val/b") | {"train/a.xml": xml(objects)})
    convert(read_dataset(data), tmp_path)
    assert list(records(tmp_path, "train")) == [
        {
            "image/encoded": [(data / "train/a.jpg").read_bytes()],
            "image/format": [b"jpeg"],
            "image/filename": [b"train/a.jpg"],
            "image/key/sha256": [file_digest(data / "train/a.jpg").encode()],
            "image/height": [96],
            "image/width": [160],
            "image/channels": [3],
            "image/shape": [96, 160, 3],
            "image/object/bbox/xmin": [0.25, 0],
            "image/object/bbox/ymin": [0.25, 0],
            "image/object/bbox/xmax": [0.5, 1],
            "image/object/bbox/ymax": [0.75, 0.5],
            "image/object/bbox/label": [3, 1],  # `cup`, in the eval split only, is 2.
            "image/object/bbox/label_text": ["鞋子".encode(), b"bag"],
            "image/object/bbox/difficult": [0, 1],
            "image/object/bbox/truncated": [1, 0],
        }
    ]


@pytest.mark.parametrize("seed", range(3))
def test_any_labels_come_back_from_the_records(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(record_writer, "IMAGES_PER_SHARD", 4)
    chance, files, expected = random.Random(seed), {}, {}
    for number in range(30):
        size = chance.randint(20, 300), chance.randint(20, 300)
        objects = []
        for _ in range(chance.choice([0, 1, 5])):
            (x0, x1), (y0, y1) = (sorted(chance.sample(range(side + 1), 2)) for side in size)
            objects.append((chance.choice(["cup", "鞋子", "a b"]), (x0, y0, x1, y1)))
        stem = f"{chance.choice(['train', 'eval'])}/{number}"
        files[f"{stem}.xml"] = xml("".join(tag(*item) for item in objects), size)
        files[f"{stem}.jpg"] = encode(scene(number, size), chance.choice(["JPEG", "PNG", "BMP"]))
        expected[f"{stem}.jpg"] = objects
    output = tmp_path / "记录 [a]*"
    convert(read_dataset(write(tmp_path / "data", files)), output)

    classes = ["background", *(output / "classes.txt").read_text("utf-8").splitlines()]
    for split in ("train", "eval"):
        for record in records(output, split):
            file = record["image/filename"][0].decode()
            height, width, _ = tf.io.decode_image(record["image/encoded"][0]).shape
            columns = (
                record[f"image/object/bbox/{key}"] for key in ("xmin", "ymin", "xmax", "ymax")
            )
            sides = (width, height) * 2
            boxes = [
                tuple(round(corner * side, 3) for corner, side in zip(box, sides, strict=True))
                for box in zip(*columns, strict=True)
            ]
            names = [classes[label] for label in record["image/object/bbox/label"]]
            assert file.startswith(split)
            assert list(zip(names, boxes, strict=True)) == expected.pop(file)
    assert expected == {}


def test_parallel_workers_write_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(record_writer, "IMAGES_PER_SHARD", 3)
    dataset = read_dataset(write(tmp_path / "data", labelled(*range(20))))
    output = tmp_path / "records"
    shards = convert(dataset, output)
    first = snapshot(output)
    for shard in shards:
        Path(shard.path).unlink()
    convert(dataset, output, "--direct_running_mode=multi_threading", "--direct_num_workers=3")
    assert snapshot(output) == first
    assert pickle.loads(pickle.dumps(shards)) == shards


@pytest.mark.parametrize(
    ("count", "side", "shards"), [(80, 500, 1), (10_000, 500, 40), (200, 3500, 7)]
)
def test_more_data_gets_more_shards(count, side, shards):
    images = [LabelledImage(f"{n}.jpg", "train", side, side, (), f"{n}") for n in range(count)]
    planned = list(plan_shards(Dataset(Path(), tuple(images), ()), "records", gzip=True))
    assert len(planned) == shards
    assert sorted(i.file for s in planned for i in s.images) == sorted(i.file for i in images)


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_bytes(encode(scene(0)))])
def test_an_image_that_changed_since_it_was_read_is_named(tmp_path, change):
    dataset = read_dataset(write(tmp_path / "data", labelled("a", "b")))
    change(tmp_path / "data/b.jpg")
    with pytest.raises(InputError, match="b.jpg changed"):
        convert(dataset, tmp_path)


def test_a_runner_that_loses_records_is_noticed(tmp_path):
    class ForgetfulRunner(beam.runners.PipelineRunner):
        def run_pipeline(self, pipeline, options):
            result = beam.runners.runner.PipelineResult("DONE")
            result.wait_until_finish = lambda: None
            return result

    dataset = read_dataset(write(tmp_path / "data", labelled("train/a", "train/b", "val/c")))
    with pytest.raises(ShelfsightError, match="0 records for 2 images"):
        write_records(dataset, str(tmp_path), beam.Pipeline(ForgetfulRunner(), argv=[]), gzip=True)
