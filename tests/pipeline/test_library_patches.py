"""What each patch is for, so that a new pin of TFX or Beam can't undo one unnoticed."""

import apache_beam as beam
import pytest
import tensorflow as tf
from tfx_bsl.tfxio.tf_example_record import TFExampleRecord

from shelfsight.pipeline.library_patches import prepare_process


@pytest.fixture(autouse=True)
def patched():
    prepare_process()


def test_tfx_reads_few_photos_at_a_time(tmp_path):
    with tf.io.TFRecordWriter(str(tmp_path / "records")) as writer:
        for _ in range(2000):
            writer.write(tf.train.Example().SerializeToString())
    source = TFExampleRecord(str(tmp_path / "records"), telemetry_descriptors=["test"])
    with beam.Pipeline(argv=[]) as pipeline:
        batches = pipeline | source.BeamSource()
        batches | beam.Map(len) | beam.io.WriteToText(f"{tmp_path}/sizes", shard_name_template="")
    sizes = [int(line) for line in (tmp_path / "sizes").read_text().split()]
    assert sum(sizes) == 2000 and max(sizes) <= 16


def test_beam_writes_and_reads_inside_a_folder_whose_path_looks_like_a_pattern(
    tmp_path, monkeypatch
):
    work = tmp_path / "work [1] * 货架"
    work.mkdir()
    monkeypatch.chdir(work)
    with beam.Pipeline(argv=[]) as pipeline:
        pipeline | beam.Create(["cup"]) | beam.io.WriteToText("runs/first/part")
    with beam.Pipeline(argv=[]) as pipeline:
        pipeline | beam.io.ReadFromText("runs/first/*") | beam.io.WriteToText("runs/second/part")
    assert [file.read_text() for file in (work / "runs/second").iterdir()] == ["cup\n"]
