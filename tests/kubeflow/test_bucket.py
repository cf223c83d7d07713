"""Runs with no volume: `file://` URLs stand in for a bucket, and each step has a home of its own.

A URL that is taken for a local path is not found, so these fail wherever the file API is bypassed.
"""

import json
import os
import shutil
from types import SimpleNamespace

import pytest
from command_support import shelfsight
from kfp_support import in_processes, promote
from kubernetes_support import Kubernetes
from mysql_support import mariadb

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.kubeflow.parameters import FIELD_DEFAULTS
from shelfsight.kubeflow.steps import launch_node, start_run
from shelfsight.pipeline.history.lineage import read_lineage
from shelfsight.pipeline.history.pruning import prune_workdir
from shelfsight.pipeline.history.runs import list_runs
from shelfsight.serving.runtime.check import check_in_fresh_process
from shelfsight.storage.model_locks import is_running, run_lock
from shelfsight.storage.paths import place
from shelfsight.storage.rollback import roll_back
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.models import imagenet

pytestmark = [pytest.mark.xdist_group("bucket"), pytest.mark.slow]

NODES = [
    *("VocExampleGen", "SchemaGen", "StatisticsGen", "ExampleValidator", "AnomalyGate"),
    *("Transform", "Trainer", "Baseline", "Evaluator", "Report", "Pusher"),
]


@pytest.fixture(scope="module")
def bucket(plane, sample_folder, tmp_path_factory):
    """After two pushes. The second run fine-tunes the first one's model, in a worker pod."""
    folder = tmp_path_factory.mktemp("bucket")
    objects, pod = folder / "objects", folder / "pod"
    shutil.copytree(sample_folder, objects / "photos")
    url, kubernetes = f"file://{objects}", Kubernetes(plane, folder)
    hub = {"HF_HUB_CACHE": str(imagenet.fetch("ssd_mobile").parents[3])}

    def step(*call):
        pod.mkdir()
        [result] = in_processes([call], {"HOME": str(pod)} | hub | in_cluster)
        shutil.rmtree(pod)
        return result

    def run(in_pods, **options):
        cluster = Cluster(image="i", bucket=url, metadata_secret="s", only_workers_train=in_pods)
        fields = FIELD_DEFAULTS | {"steps": 2, "min_map": 0}
        options |= {"input_size": 64, "recognizer": "off"}
        run_dir = step(start_run, cluster.model_dump_json(), "photos", fields, options)
        for node in NODES:
            step(launch_node, run_dir, node)

    with (
        mariadb() as database,
        kubernetes.running() as in_cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in database.items():
            patch.setenv(name, value)
        run(in_pods=False)
        run(in_pods=True, fine_tune_from=1, tolerance=1)
        root = objects / "shelfsight-runs"
        workdir = Workdir(place(f"file://{root}"))
        yield SimpleNamespace(url=url, root=root, workdir=workdir, kubernetes=kubernetes)


def test_cache_baseline_and_push_work_in_a_bucket(bucket):
    first, second = list_runs(bucket.workdir, None)
    assert [(run.verdict, run.version) for run in (first, second)] == [
        ("pushed", 1),
        ("pushed", 2),
    ]
    ran = {name for name, step in second.components.items() if not step.cached}
    assert ran == {"Trainer", "Baseline", "Evaluator", "Report", "Pusher"}
    assert second.baseline.version == 1
    pushed = bucket.root / "models/photos/2"
    assert (pushed / "saved_model.pb").is_file()
    report = place(second.report).read_bytes()
    assert report == (pushed / "assets.extra/report.html").read_bytes()
    assert not list(bucket.root.glob("state/*/staged"))


def test_the_worker_pod_has_no_volume(bucket):
    assert bucket.kubernetes.exit_statuses() == [0]
    [pod] = [pod["spec"] for pod in bucket.kubernetes.pods.values()]
    assert "volumes" not in pod and "volumeMounts" not in pod["containers"][0]
    assert pod["containers"][0]["command"][-1].startswith(bucket.url)


def test_the_lineage_names_urls(bucket):
    options = ["--json", "--workdir", f"file://{bucket.root}"]
    done = shelfsight("lineage", 2, *options, env=os.environ)
    lineage = json.loads(done.stdout)
    assert done.stderr == ""
    assert lineage["data"]["folder"] == f"{bucket.url}/photos"
    assert lineage["weights"]["source"] == f"file://{bucket.root}/models/photos/1"
    assert all(place(artifact["path"]).is_dir() for artifact in lineage["artifacts"].values())
    assert read_lineage(bucket.workdir, None, 1).weights["source"].startswith(bucket.url)


def test_a_rollback_moves_the_whole_version_and_back(bucket):
    def files(folder):
        return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}

    served, withdrawn = bucket.root / "models/photos/2", bucket.root / "withdrawn/photos/2"
    pushed = files(served)
    assert roll_back(bucket.workdir, None, None, check_in_fresh_process).version == 1
    assert files(withdrawn) == pushed and not served.exists()
    roll_back(bucket.workdir, None, 2, lambda folder: None)
    assert files(served) == pushed and not withdrawn.exists()


def test_a_run_in_a_bucket_is_promoted_from_elsewhere(bucket):
    run_id = list_runs(bucket.workdir, None)[1].run_id
    [promoted] = in_processes([(promote, bucket.workdir, run_id)])
    assert (promoted.verdict, promoted.promotes) == ("already served", run_id)


def test_prune_removes_the_checkpoints(bucket):
    sizes = [file.stat().st_size for file in bucket.root.glob("checkpoints/photos/*/*.npz")]
    assert len(sizes) == 2
    assert prune_workdir(bucket.workdir, None).freed_bytes > sum(sizes)
    assert not list(bucket.root.glob("checkpoints/photos/*"))


def test_mysql_holds_the_locks(bucket):
    with run_lock(bucket.workdir, "photos"):
        assert is_running(bucket.workdir, "photos") and not is_running(bucket.workdir, "other")
        with pytest.raises(ShelfsightError, match="Another run"):
            prune_workdir(bucket.workdir, "photos")
    with run_lock(bucket.workdir, "photos"):
        assert not list(bucket.root.rglob("*.lock"))
