"""Steps on SQLite, in processes of their own."""

import shutil
from pathlib import Path

import pytest
from kfp_support import in_processes, make_volume

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.kubeflow.parameters import FIELDS
from shelfsight.kubeflow.plan import Plan
from shelfsight.kubeflow.steps import launch_node, start_run
from shelfsight.pipeline.history import list_runs
from shelfsight.pipeline.lock import run_lock
from shelfsight.storage.workdir import Workdir

pytestmark = pytest.mark.xdist_group("kubeflow")


@pytest.fixture
def volume(tmp_path, sample_folder):
    shutil.copytree(sample_folder, tmp_path / "photos")
    return make_volume(tmp_path)


def start(volume, data="photos", options=None, **fields):
    cluster = Cluster(image="shelfsight", mount=str(volume)).model_dump_json()
    return start_run, cluster, data, FIELDS | fields, options or {}


def runs(volume):
    return list_runs(Workdir(volume / "shelfsight-runs"), None)


def fails(status, call):
    with pytest.raises(SystemExit) as stop:
        in_processes([call])
    assert stop.value.args == (status,)


def test_steps_of_two_runs_share_a_new_sqlite_file(volume):
    nodes = ["VocExampleGen", "SchemaGen", "Baseline"]
    for cached in (False, True):  # The cache shows that nothing was lost.
        started = in_processes([start(volume, name=name) for name in "ab"])
        in_processes([(launch_node, run, node) for run in started for node in nodes])
        steps = [step for run in runs(volume)[-2:] for step in run["components"].values()]
        assert [step["cached"] for step in steps] == [cached] * 6


def test_data_that_changes_after_the_start_stops_the_run(volume):
    [run] = in_processes([start(volume)])
    next(volume.rglob("*.xml")).unlink()
    fails(2, (launch_node, run, "VocExampleGen"))
    [recorded] = runs(volume)
    assert recorded["status"] == "failed" and "changed after the run started" in recorded["error"]


def test_a_step_without_its_inputs_does_not_pass(volume):
    [run] = in_processes([start(volume)])
    fails(1, (launch_node, run, "StatisticsGen"))
    assert "no record of its inputs" in runs(volume)[0]["error"]


def test_a_model_is_trained_by_one_run_at_a_time(volume):
    [run] = in_processes([start(volume)])
    with run_lock(Workdir(volume / "shelfsight-runs"), "photos"):
        fails(1, (launch_node, run, "Trainer"))
    assert "Another run" in runs(volume)[0]["error"]


def test_a_wrong_form_stops_the_first_step(volume):
    fails(2, start(volume, "no such folder"))
    fails(2, start(volume, " "))
    fails(2, start(volume, options={"beam_args": ["--runner=DaskRunner"]}))
    assert not (volume / "shelfsight-runs").exists()


def test_beam_options_reach_the_data_and_evaluation_steps(volume):
    from tfx.orchestration.local.runner_utils import extract_local_deployment_config
    from tfx.proto.orchestration.pipeline_pb2 import Pipeline

    options = ["--runner=FlinkRunner", "--flink_master=127.0.0.1:1"]  # Nothing is launched.
    [run] = in_processes([start(volume, f"file://{volume}/photos/", {"beam_args": options})])
    plan = Plan.read(run)
    specs = extract_local_deployment_config(Pipeline.FromString(plan.pipeline)).executor_specs
    given = {n for n, s in specs.items() if s.beam_executable_spec.beam_pipeline_args == options}
    assert given == {"VocExampleGen", "StatisticsGen", "Transform", "Evaluator"}
    assert plan.config.name == "photos" and plan.config.data.is_relative_to(Path(volume, "buckets"))
