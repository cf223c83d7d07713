"""Which components an edit reaches, read from the parts of the compiled DAG that key the cache."""

import apache_beam as beam
import pytest
import tensorflow as tf
from apache_beam.testing.util import assert_that, equal_to
from pipeline_support import write_shop
from scripted_model import photo
from tfx.proto.orchestration.pipeline_pb2 import IntermediateDeploymentConfig
from tfx_bsl.tfxio.tf_example_record import TFExampleRecord

from shelfsight.data.reading import read_dataset
from shelfsight.pipeline.config import load_config
from shelfsight.pipeline.dag import compile_run
from shelfsight.pipeline.library_patches import prepare_process
from shelfsight.support import digests
from shelfsight.support.errors import InputError


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path / "shop")


@pytest.fixture
def compiled(shop):
    def compiled(**flags):
        return compile_run(load_config(shop, shop.parent / "work", None, flags), read_dataset(shop))

    return compiled


def changed(before, after):
    """The components whose own parameters differ. TFX reruns those after them too."""
    nodes = [
        (a.pipeline_node, b.pipeline_node) for a, b in zip(before.nodes, after.nodes, strict=True)
    ]
    return {a.node_info.id for a, b in nodes if a.parameters != b.parameters}


def test_only_the_pusher_is_never_cached_and_compiling_writes_nothing(compiled, tmp_path):
    assert changed(compiled(), compiled()) == {"Pusher"}
    assert not (tmp_path / "work").exists()


def test_an_edited_image(compiled, shop):
    before = compiled()
    (shop / "train/1.png").write_bytes(photo(99))
    assert changed(before, compiled()) == {"VocExampleGen", "Trainer", "Pusher"}


@pytest.mark.parametrize(
    ("flags", "components"),
    [
        ({"steps": 9}, {"Trainer"}),
        ({"input_size": 128}, {"Transform", "Trainer"}),
        ({"min_map": 0.9}, {"Evaluator", "Report"}),
        ({"tolerance": 0.5}, {"Evaluator", "Report"}),
    ],
)
def test_an_edited_option(compiled, flags, components):
    assert changed(compiled(), compiled(**flags)) == components | {"Pusher"}


@pytest.mark.parametrize(
    ("file", "components"),
    [
        ("components/record_writer.py", {"VocExampleGen"}),
        ("components/schema.py", {"SchemaGen"}),
        ("transforms/preprocessing.py", {"Transform", "Trainer"}),
        ("trainer_module/export.py", {"Trainer"}),
        ("evaluation/scoring/voc.py", {"Evaluator"}),
        ("components/report/page.py", {"Report"}),
        ("cli.py", set()),
    ],
)
def test_edited_code(compiled, monkeypatch, file, components):
    before, real, edited = compiled(), digests.code_digest, digests.PACKAGE_ROOT / file
    monkeypatch.setattr(
        digests, "code_digest", lambda path: "new" if path == edited else real(path)
    )
    assert changed(before, compiled()) == components | {"Pusher"}


def test_beam_options_reach_the_data_and_evaluation_steps(compiled):
    deployment = IntermediateDeploymentConfig()
    compiled(beam_args=["--runner=FlinkRunner"]).deployment_config.Unpack(deployment)
    specs = deployment.executor_specs.items()
    reached = {node for node, spec in specs if b"--runner=FlinkRunner" in spec.value}
    assert reached == {"VocExampleGen", "StatisticsGen", "Transform", "Evaluator"}


@pytest.mark.parametrize(
    ("arg", "message"),
    [("--runner=Flunk", "Flunk"), ("--direct_num_workers=two", "direct_num_workers")],
)
def test_a_beam_option_that_beam_rejects_is_bad_input(compiled, arg, message):
    with pytest.raises(InputError, match=f"--beam-arg: .*{message}"):
        compiled(beam_args=[arg])


def test_tfx_reads_few_photos_at_a_time(tmp_path):
    prepare_process()
    with tf.io.TFRecordWriter(str(tmp_path / "records")) as writer:
        for _ in range(2000):
            writer.write(tf.train.Example().SerializeToString())
    source = TFExampleRecord(str(tmp_path / "records"), telemetry_descriptors=["test"])
    with beam.Pipeline() as pipeline:
        sizes = (
            pipeline
            | source.BeamSource()
            | beam.Map(len)
            | beam.CombineGlobally(lambda s: max(s, default=0))
        )
        assert_that(sizes | beam.Map(lambda largest: 0 < largest <= 16), equal_to([True]))
