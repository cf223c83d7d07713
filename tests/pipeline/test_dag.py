"""Which components an edit reaches, read from the parts of the compiled DAG that key the cache."""

import pytest
from pipeline_support import write_shop
from scripted_model import photo
from serving_support import dead_address
from tfx.proto.orchestration.pipeline_pb2 import IntermediateDeploymentConfig

from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.dag import training_pipeline
from shelfsight.pipeline.launching import compile_pipeline
from shelfsight.pipeline.plan import plan_run
from shelfsight.support import digests
from shelfsight.support.errors import InputError


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path / "shop")


@pytest.fixture
def compiled(shop):
    def compiled(**flags):
        plan = plan_run(
            load_config(shop, shop.parent / "work", None, {"recognizer": "off"} | flags)
        )
        return compile_pipeline(training_pipeline(plan))

    return compiled


def changed(before, after):
    """The components whose own parameters differ. TFX reruns those after them too."""
    nodes = [
        (a.pipeline_node, b.pipeline_node) for a, b in zip(before.nodes, after.nodes, strict=True)
    ]
    differ = {a.node_info.id for a, b in nodes if a.parameters != b.parameters}
    return differ - {"Baseline"}  # Its driver keys it on the served version alone.


def test_only_the_pusher_is_never_cached_and_compiling_writes_nothing(compiled, tmp_path):
    assert changed(compiled(), compiled()) == {"Pusher"}
    assert not (tmp_path / "work").exists()


def test_an_edited_image(compiled, shop):
    before = compiled()
    (shop / "train/1.png").write_bytes(photo(99))
    assert changed(before, compiled()) == {"VocExampleGen", "Trainer", "Report", "Pusher"}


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
        ("trainer_module/export/saved_model.py", {"Trainer"}),
        ("evaluation/scoring/voc.py", {"Evaluator"}),
        ("evaluation/gate/rules.py", {"Evaluator"}),
        ("evaluation/report/page.py", {"Report"}),
        ("cli/app.py", set()),
    ],
)
def test_edited_code(compiled, monkeypatch, file, components):
    before, real, edited = compiled(), digests.code_digest, digests.PACKAGE_ROOT / file
    monkeypatch.setattr(
        digests, "code_digest", lambda path: "new" if path == edited else real(path)
    )
    assert changed(before, compiled()) == components | {"Pusher"}


def test_a_catalogue_adds_the_recognizer_and_never_reaches_the_trainer(compiled, tmp_path):
    def with_pictures(*numbers):
        for number in numbers:
            (tmp_path / f"catalog/{number}").mkdir(parents=True)
            (tmp_path / f"catalog/{number}/front.png").write_bytes(photo(number))
        return compiled(recognizer="auto", catalog=tmp_path / "catalog")

    def trainer(dag):
        return next(n.pipeline_node for n in dag.nodes if n.pipeline_node.node_info.id == "Trainer")

    plain, first = compiled(recognizer="auto"), with_pictures(50)
    assert len(first.nodes) == len(plain.nodes) + 1
    assert trainer(first).parameters == trainer(plain).parameters
    assert changed(first, with_pictures(51)) == {"Recognizer", "Pusher"}


def test_a_job_service_that_is_down_is_named_at_once(compiled):
    with dead_address() as dead, pytest.raises(InputError, match="no job service answers"):
        compiled(beam_args=[f"--job_endpoint={dead}"])


def test_beam_options_reach_the_data_and_evaluation_steps(compiled):
    deployment = IntermediateDeploymentConfig()
    compiled(
        beam_args=["--runner=FlinkRunner", "--environment_type=EXTERNAL"]
    ).deployment_config.Unpack(deployment)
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
