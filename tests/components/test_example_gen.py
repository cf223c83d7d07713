import json
import random
from pathlib import Path

import ml_metadata
import numpy as np
import pytest
import tensorflow as tf
from component_support import example_gen_for
from PIL import Image
from tfx import v1 as tfx
from voc_support import (
    IMAGE_KINDS,
    crowd,
    difference,
    encode,
    labelled,
    scene,
    shown_by,
    tag,
    turned,
    write,
    xml,
)

from shelfsight.components.beam_setup import use_local_runner
from shelfsight.components.schema import SchemaGen
from shelfsight.data.images import ImageError, open_preview, to_model_input
from shelfsight.data.manifest import read_manifest
from shelfsight.data.reading import read_dataset
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.config import transform_config
from shelfsight.trainer_module.inputs import records
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.transforms.decoding import decode_and_resize

INPUT_SIZE = 80


@pytest.fixture(scope="module")
def decode():
    return tf.function(lambda content: decode_and_resize(content, 64, "bilinear"))


def run(folder, *components):
    """Returns all Examples artifacts that have been made in this folder, oldest first."""
    use_local_runner()
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(str(folder / "store"))
    pipeline = tfx.dsl.Pipeline(
        "data", str(folder), store, components=list(components), enable_cache=True
    )
    tfx.orchestration.LocalDagRunner().run(pipeline)
    found = ml_metadata.MetadataStore(store).get_artifacts_by_type("Examples")
    return sorted(found, key=lambda artifact: artifact.id)


def test_any_edit_runs_again_and_nothing_else_does(tmp_path):
    data = write(tmp_path / "data", labelled("train/a", "train/b", "val/c"))

    def after(edit):
        return run(tmp_path, example_gen_for(read_dataset(write(data, edit)), tmp_path))

    [first] = after({"train/lost.xml": None})
    properties = first.custom_properties
    assert [properties[key].int_value for key in ("train_images", "eval_images")] == [2, 1]
    assert properties["boxes"].int_value == 3
    assert json.loads(properties["skipped_files"].string_value) == ["train/lost.xml"]
    assert read_manifest(Path(first.uri)) == read_dataset(data)

    assert len(after({"notes.txt": "no data", "train/a.xml": xml() + "\n"})) == 1
    assert len(after({"train/a.xml": xml(tag("bag"))})) == 2
    assert len(after({"train/a.jpg": encode(scene(1))})) == 3
    (data / "train/lost.xml").unlink()
    assert read_manifest(Path(after({})[-1].uri)).skipped_files == []


def test_a_photo_edited_after_the_run_was_planned_is_refused(tmp_path):
    data = write(tmp_path / "data", labelled("train/a", "val/b"))
    example_gen = example_gen_for(read_dataset(data), tmp_path)
    write(data, {"train/a.jpg": encode(scene(1))})
    with pytest.raises(InputError, match="a.jpg changed after it was read"):
        run(tmp_path, example_gen)


def test_the_trainer_gets_the_same_pixels_and_boxes_from_each_kind_of_image(tmp_path):
    files = labelled("val/a", "train/crowd", "train/empty")
    files |= {"train/crowd.xml": xml(crowd(1000, "pin")), "train/empty.xml": xml("")}
    for kind, make in IMAGE_KINDS.items():
        files |= {f"train/{kind}.jpg": make(), f"train/{kind}.xml": xml(tag(kind))}
    files["train/stored.jpg"] = turned("JPEG", 6)
    files["train/stored.xml"] = xml(tag("labelled-as-stored", (24, 80, 64, 144)), (96, 160))
    dataset = read_dataset(write(tmp_path / "data", files))

    example_gen = example_gen_for(dataset, tmp_path)
    schema = SchemaGen(class_count=len(dataset.classes), code="")
    transform = tfx.components.Transform(
        examples=example_gen.outputs["examples"],
        schema=schema.outputs["schema"],
        preprocessing_fn="shelfsight.transforms.preprocessing.preprocessing_fn",
        custom_config=transform_config(
            {"options": dict(TrainingOptions(input_size=INPUT_SIZE)), "tiling": None}
        ),
        disable_statistics=True,
    )
    transformed = run(tmp_path, example_gen, schema, transform)[-1]
    shards = tf.io.gfile.glob(f"{transformed.uri}/Split-train/*")
    seen = list(records.read(shards).map(records.parse).as_numpy_iterator())

    by_kind = {record.names[0].decode(): record for record in seen if len(record.names) == 1}
    assert set(by_kind) == {*IMAGE_KINDS, "labelled-as-stored"}
    assert sorted(len(record.boxes) for record in seen) == [0, *[1] * len(by_kind), 1000]
    for kind, record in by_kind.items():
        expected = shown_by(kind).resize((INPUT_SIZE,) * 2, Image.Resampling.BILINEAR)
        assert difference(record.pixels, expected) < 2, kind
        np.testing.assert_allclose(
            record.boxes, [[1 / 4, 1 / 10, 2 / 3, 1 / 2]], 1e-6, err_msg=kind
        )


@pytest.mark.parametrize(
    "options", [{"format": "JPEG"}, {"format": "JPEG", "progressive": True}, {"format": "PNG"}]
)
def test_a_flawed_image_that_the_reader_accepts_never_stops_transform(decode, options):
    chance, whole, accepted = random.Random(0), encode(scene(0), **options), 0
    for _ in range(250):
        at = chance.choice([chance.randrange(reach) for reach in (40, 700, len(whole))])
        at = chance.choice([at, len(whole) - 1 - at])
        patch = chance.choice([chance.randbytes(1), b"\xff" + chance.randbytes(1), bytes(8), b""])
        content = whole[:at] + patch + whole[at + chance.choice([0, len(patch), 10**6]) :]
        try:
            open_preview(content, 48)
        except ImageError:
            continue
        accepted += 1
        assert decode(tf.constant(to_model_input(content).content)).shape == (64, 64, 3)
    assert accepted > 5
