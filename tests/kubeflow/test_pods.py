"""Workers against a stand-in for Kubernetes. They really train in test_end_to_end.py."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml
from kubernetes_support import Kubernetes, schema_errors

from shelfsight.kubeflow import pods
from shelfsight.kubeflow.cluster import Cluster
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.options import TrainingOptions

CLUSTER = Cluster(image="shelfsight", volume="claim", cpu=3, memory="6Gi", gpus=1)
WAIT = "import time; time.sleep(600)"
SECOND_DOES = "import os\nif os.environ['INDEX'] == '1': {}\n" + WAIT


@pytest.fixture
def kubernetes(tmp_path, monkeypatch):
    monkeypatch.setattr(pods, "POLL_SECONDS", 0.05)
    stand_in = Kubernetes(tmp_path)
    stand_in.script = "import os; print(os.environ['TF_CONFIG'])"
    with stand_in.running() as variables, patch.dict(os.environ, variables):
        yield stand_in
        assert stand_in.live == {}
        assert None not in [process.poll() for process in stand_in.processes]


@pytest.fixture
def job(tmp_path):
    options = TrainingOptions(model="ssd_mobile", workers=2)
    return Job.model_construct(directory=tmp_path, log_dir=tmp_path, options=options)


def train(job):
    with pods.pod_workers(CLUSTER, job) as finished:
        while not finished():
            pass


def test_each_worker_knows_its_place_in_one_cluster(kubernetes, job, tmp_path):
    train(job)
    first, second = (json.loads((tmp_path / f"{index}.log").read_text()) for index in (0, 1))
    assert [first["task"], second["task"]] == [{"type": "worker", "index": i} for i in (0, 1)]
    assert first["cluster"] == second["cluster"]
    assert len({host for host in first["cluster"]["worker"] if host.startswith("localhost:")}) == 2


def test_workers_run_like_the_step_and_belong_to_it(kubernetes, job):
    train(job)
    created = kubernetes.created[0]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "trainer-step", "uid": "uid-of-the-step"}
    assert created["metadata"]["ownerReferences"] == [owner]
    pod = created["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert container["image"] == "example.com/python-shelfsight:1"
    assert pod["imagePullSecrets"] == [{"name": "registry-login"}]
    assert pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": "claim"}
    assert container["volumeMounts"][0]["mountPath"] == "/mnt/shelfsight"
    assert {"name": "SHELFSIGHT_REQUIRED_GPUS", "value": "1"} in container["env"]
    assert container["resources"] == {
        "requests": {"cpu": "3.0", "memory": "6Gi"},
        "limits": {"nvidia.com/gpu": "1"},
    }


def test_the_job_and_the_service_pass_the_schemas(kubernetes, job, tmp_path):
    train(job)
    file = tmp_path / "objects.yaml"
    file.write_text(yaml.safe_dump_all(kubernetes.created))
    assert schema_errors(file) == []
    file.write_text(file.read_text().replace("subdomain:", "subDomain:"))
    assert "subDomain" in schema_errors(file)[0]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            "raise OSError('No space left')",
            r"worker-1 failed \(Error, status 1\). OSError: No space",
        ),
        ("os.kill(os.getpid(), 9)", r"worker-1 failed \(OOMKilled, status 137\)"),
    ],
)
def test_one_workers_failure_ends_all(kubernetes, job, action, message):
    kubernetes.script = SECOND_DOES.format(action)
    with pytest.raises(ShelfsightError, match=message):
        train(job)


@pytest.mark.parametrize(
    ("statuses", "message"),
    [
        ([{"conditions": [{"message": "Insufficient nvidia.com/gpu"}]}] * 2, "Insufficient nvidia"),
        ([{"containerStatuses": [{"state": {"waiting": {"message": "no image"}}}]}], "no image"),
        ([], "kubectl events"),
    ],
)
def test_workers_that_never_start_are_given_up(kubernetes, job, monkeypatch, statuses, message):
    monkeypatch.setattr(pods, "START_SECONDS", 0)
    kubernetes.pending = statuses
    with pytest.raises(ShelfsightError, match=f"Not all workers started.*{message}"):
        train(job)


def test_running_workers_have_no_time_limit_and_outlast_an_outage(kubernetes, job, monkeypatch):
    monkeypatch.setattr(pods, "START_SECONDS", 0)
    kubernetes.script, kubernetes.outages = WAIT, 1
    with pods.pod_workers(CLUSTER, job) as finished:
        assert not finished()
    assert kubernetes.outages < 0


def test_a_stopped_step_removes_its_workers(kubernetes, job):
    kubernetes.script = WAIT
    with pytest.raises(KeyboardInterrupt), pods.pod_workers(CLUSTER, job):
        assert len(kubernetes.processes) == 2
        raise KeyboardInterrupt


def test_a_missing_permission_is_named_and_leaves_nothing(kubernetes, job):
    kubernetes.granted.remove(("", "services", "create"))
    with pytest.raises(ShelfsightError, match=r"(?s)services is forbidden.*permissions\.yaml"):
        train(job)


def test_a_worker_lives_as_long_as_the_step_beats(tmp_path):
    script = """
import sys, time
from pathlib import Path
from shelfsight.kubeflow import pod_worker
job_file, beats, wait = Path(sys.argv[1]), [1, 2, 3], time.sleep
def sleep(seconds):
    wait(0.05)
    if beats:
        pod_worker.beat(job_file)
        print(beats.pop(0), flush=True)
time.sleep = sleep
pod_worker.beat(job_file)
pod_worker.end_with_step(job_file, 600)
"""
    command = [sys.executable, "-c", script, Path(tmp_path, "job.json")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split()) == (1, ["1", "2", "3"])
    assert "The training step has gone" in done.stderr
