"""Steps on SQLite, in processes of their own."""

import os
import shutil
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from kfp_support import in_processes, make_volume
from pipeline_support import scripted_run, write_shop
from product_pictures import pack_shot

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.kubeflow.compiled_run import CompiledRun
from shelfsight.kubeflow.inputs import configure
from shelfsight.kubeflow.parameters import FIELD_DEFAULTS
from shelfsight.kubeflow.steps import launch_node, start_run
from shelfsight.pipeline.history.pruning import prune_workdir
from shelfsight.pipeline.history.runs import list_runs
from shelfsight.storage import heartbeat, mounts
from shelfsight.storage.model_locks import run_lock
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError

pytestmark = pytest.mark.xdist_group("kubeflow")


@pytest.fixture
def volume(tmp_path, sample_folder):
    shutil.copytree(sample_folder, tmp_path / "photos")
    return make_volume(tmp_path)


def start(volume, data="photos", options=None, **fields):
    cluster = Cluster(image="shelfsight", mount=str(volume)).model_dump_json()
    return start_run, cluster, data, FIELD_DEFAULTS | fields, options or {}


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
        steps = [step for run in runs(volume)[-2:] for step in run.components.values()]
        assert [step.cached for step in steps] == [cached] * 6


def test_data_that_changes_after_the_start_stops_the_run(volume):
    [run] = in_processes([start(volume)])
    next(volume.rglob("photos/*/*.jpg")).unlink()
    fails(2, (launch_node, run, "VocExampleGen"))
    [recorded] = runs(volume)
    assert recorded.status == "failed" and "changed after it was read" in recorded.error


def test_prune_leaves_what_a_running_run_has_made_or_needs(volume):
    [run] = in_processes([start(volume)])
    in_processes([(launch_node, run, "VocExampleGen")])
    under_way = Path(run, "Transform/transformed_examples/9/part")
    under_way.parent.mkdir(parents=True)
    under_way.touch()
    later = scripted_run(write_shop(volume / "other/photos"), volume / "shelfsight-runs", seed=4)
    before = set(volume.glob("shelfsight-runs/**/*"))
    prune_workdir(Workdir(volume / "shelfsight-runs"), None)
    gone = {file.name for file in before - set(volume.glob("shelfsight-runs/**/*")) if file.suffix}
    assert later.pushed and gone == {
        *("step-00000007.npz", "training_images.txt", "training_photos.json.gz"),
        *("assets.extra", "dataset.json"),
    }
    assert len(list(volume.glob("shelfsight-runs/checkpoints/photos/*/start"))) == 1
    assert len(list(volume.glob("shelfsight-runs/state/photos/labels/*"))) == 1


def test_a_run_whose_pod_died_does_not_stay_running(volume, monkeypatch):
    [run] = in_processes([start(volume)])
    assert not list(Path(run).glob("heartbeats/*")) and runs(volume)[0].status == "running"
    with heartbeat.beating(Path(run), "Trainer"):
        assert runs(volume)[0].status == "running"
        os.utime(Path(run, "heartbeats/Trainer"), (time.time() - 600,) * 2)
        assert runs(volume)[0].status == "killed"
    monkeypatch.setattr(heartbeat, "BETWEEN_STEPS_SECONDS", 0)
    assert runs(volume)[0].status == "killed"


@pytest.mark.parametrize(
    ("mount", "cause"),
    [
        ("nfs rw,vers=3,nolock,local_lock=all", "nolock"),
        ("cifs rw,nobrl", "nobrl"),
        ("fuse.gcsfuse rw", "fuse.gcsfuse"),
        ("nfs4 rw,vers=4.1,local_lock=none", None),
        ("fuse.glusterfs rw", None),
    ],
)
def test_sqlite_is_refused_where_locks_stay_on_one_node(volume, monkeypatch, mount, cause):
    monkeypatch.setattr(mounts, "MOUNTS", volume / "mounts")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.chdir(volume)
    mounts.MOUNTS.write_text(f"/dev/a / ext4 rw 0 0\nserver:/ {volume} {mount} 0 0\n")
    with pytest.raises(InputError, match=f"{cause}.*--metadata-secret") if cause else nullcontext():
        assert configure(Cluster(image="i", mount=str(volume)), "photos", {}).name == "photos"


def test_a_step_without_its_inputs_does_not_pass(volume):
    [run] = in_processes([start(volume)])
    fails(1, (launch_node, run, "StatisticsGen"))
    assert "no record of its inputs" in runs(volume)[0].error


def test_a_model_is_trained_by_one_run_at_a_time(volume):
    [run] = in_processes([start(volume)])
    with run_lock(Workdir(volume / "shelfsight-runs"), "photos"):
        fails(1, (launch_node, run, "Trainer"))
    assert "Another run" in runs(volume)[0].error


def test_a_wrong_form_stops_the_first_step(volume):
    fails(2, start(volume, "no such folder"))
    fails(2, start(volume, " "))
    fails(2, start(volume, options={"beam_args": ["--runner=DaskRunner"]}))
    assert not (volume / "shelfsight-runs").exists()


def test_beam_options_reach_the_data_and_evaluation_steps(volume):
    from tfx.orchestration.local.runner_utils import extract_local_deployment_config
    from tfx.proto.orchestration.pipeline_pb2 import Pipeline

    options = ["--runner=FlinkRunner", "--environment_type=EXTERNAL"]  # Nothing is launched.
    pack_shot("TEA", volume / "shots/TEA/front.png")
    data, catalog = f"file://{volume}/photos/", f"file://{volume}/shots"
    [run] = in_processes([start(volume, data, {"beam_args": options}, catalog=catalog)])
    plan = CompiledRun.read(run)
    specs = extract_local_deployment_config(Pipeline.FromString(plan.pipeline)).executor_specs
    given = {
        n for n, s in specs.items() if s.beam_executable_spec.beam_pipeline_args[-2:] == options
    }
    assert given == {"VocExampleGen", "StatisticsGen", "Transform", "Recognizer", "Evaluator"}
    assert plan.config.name == "photos" and plan.config.data.is_relative_to(Path(volume, "buckets"))
    assert list(volume.glob("buckets/*/shots/TEA/front.png"))
