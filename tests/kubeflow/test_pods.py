"""Workers on a real API server, under our service account. They train in test_end_to_end.py."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from flask import Flask
from kubernetes import client
from kubernetes_support import Kubernetes, serving
from servers import ROOT
from serving_support import wait_until

from shelfsight.kubeflow import namespace, pods
from shelfsight.kubeflow.cluster import Cluster
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.options import TrainingOptions

pytestmark = pytest.mark.xdist_group("kubernetes")

CLUSTER = Cluster(image="shelfsight", volume="claim", cpu=3, memory="6Gi", gpus=1)
WAIT = "import time; time.sleep(600)"
SECOND_DOES = "import os\nif os.environ['INDEX'] == '1': {}\n" + WAIT


@pytest.fixture
def kubernetes(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(pods, "POLL_SECONDS", 0.2)
    own = Kubernetes(plane, tmp_path)
    own.script = "import os; print(os.environ['TF_CONFIG'])"
    with own.running() as variables, patch.dict(os.environ, variables):
        yield own
        wait_until(lambda: not own.leftovers() and None not in own.exit_statuses())


def job_in(folder, **options):
    options = TrainingOptions(model="ssd_mobile", workers=2, **options)
    return Job.model_construct(directory=folder, log_dir=folder, options=options)


@pytest.fixture
def job(tmp_path):
    return job_in(tmp_path)


def train(job):
    with pods.pod_workers(CLUSTER, job) as finished:
        while not finished():
            pass


def test_all_manifests_apply_and_their_pods_are_admitted(kubernetes):
    kubernetes.kubectl(
        "label", "namespace", kubernetes.name, "pod-security.kubernetes.io/enforce=baseline"
    )
    wait_until(lambda: len(kubernetes.items("serviceaccounts")) == 2)
    kubernetes.kubectl("apply", "-f", ROOT / "kubeflow/manifests")
    wait_until(lambda: len(kubernetes.items("pods")) == 4)  # Step, toolbox, server and chown.


def test_workers_know_their_place_and_run_like_the_step(kubernetes, job, tmp_path):
    wait_until(lambda: len(kubernetes.items("serviceaccounts")) == 2)
    train(job)
    first, second = (json.loads(log.read_text()) for log in sorted(tmp_path.glob("*.log")))
    assert [first["task"], second["task"]] == [{"type": "worker", "index": i} for i in (0, 1)]
    assert first["cluster"] == second["cluster"] and len(set(first["cluster"]["worker"])) == 2

    pod = next(iter(kubernetes.pods.values()))["spec"]
    [container] = pod["containers"]
    assert container["image"] == "example.com/python-shelfsight:1"
    assert pod["imagePullSecrets"] == [{"name": "registry-login"}]
    work, memory = pod["volumes"]
    assert work["persistentVolumeClaim"] == {"claimName": "claim"}
    assert memory["emptyDir"] == {"medium": "Memory"}
    assert [m["mountPath"] for m in container["volumeMounts"]] == ["/mnt/shelfsight", "/dev/shm"]
    assert {"name": "SHELFSIGHT_REQUIRED_GPUS", "value": "1"} in container["env"]
    assert container["resources"]["requests"] == {
        "cpu": "3",
        "memory": "6Gi",
        "nvidia.com/gpu": "1",
    }


def test_the_network_policy_covers_the_workers_and_goes_with_the_steps_pod(kubernetes, job):
    kubernetes.script = WAIT
    kubernetes.kubectl("apply", "-f", ROOT / "kubeflow/manifests/network.yaml")
    # kubectl prints the selector in the form that it also takes.
    selector = kubernetes.kubectl("get", "networkpolicy", "--no-headers").split()[1]
    with pods.pod_workers(CLUSTER, job):
        wait_until(lambda: len(kubernetes.processes) == 2)
        covered = [pod["metadata"]["name"] for pod in kubernetes.items("pods", selector)]
        assert sorted(covered) == sorted(kubernetes.processes)
        kubernetes.kubectl("delete", "pod", "trainer-step")
        wait_until(lambda: not kubernetes.leftovers())


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("raise OSError('No space left')", r"-1-\w+ failed \(Error, status 1\). OSError: No space"),
        ("os.kill(os.getpid(), 9)", r"-1-\w+ failed \(OOMKilled, status 137\)"),
    ],
)
def test_one_workers_failure_ends_all(kubernetes, job, action, message):
    kubernetes.script = SECOND_DOES.format(action)
    with pytest.raises(ShelfsightError, match=message):
        train(job)


@pytest.mark.slow
def test_with_parameter_servers_a_worker_is_replaced_and_alone_has_a_gpu(kubernetes, tmp_path):
    kubernetes.script = """
import json, os, pathlib, time
task, died, back = json.loads(os.environ["TF_CONFIG"])["task"], *map(pathlib.Path, "ab")
if task == {"type": "worker", "index": 1}:
    back.touch() if died.exists() else (died.touch(), os.kill(os.getpid(), 9))
while task["type"] != "chief" or not back.exists():
    time.sleep(0.1)
"""
    train(job_in(tmp_path, parameter_servers=1))
    gpus = [p["spec"]["containers"][0]["resources"].get("limits") for p in kubernetes.pods.values()]
    assert sorted(map(bool, gpus)) == [False, False, True, True, True]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (
            {"conditions": [{"type": "PodScheduled", "status": "False", "message": "No GPU"}]},
            "No GPU",
        ),
        (
            {
                "containerStatuses": [
                    {"name": "worker", "state": {"waiting": {"message": "No image"}}}
                ]
            },
            "No image",
        ),
    ],
)
def test_workers_that_never_start_are_given_up(kubernetes, job, monkeypatch, status, message):
    monkeypatch.setattr(pods, "START_SECONDS", 0)
    kubernetes.pending = status
    with (
        pytest.raises(ShelfsightError, match=f"Not all workers started.*{message}"),
        pods.pod_workers(CLUSTER, job) as finished,
    ):
        wait_until(lambda: json.dumps(kubernetes.pods).count(message) == 2)
        finished()


def test_running_workers_have_no_time_limit_and_go_with_a_stopped_step(
    kubernetes, job, monkeypatch
):
    monkeypatch.setattr(pods, "START_SECONDS", 0)
    kubernetes.script = WAIT
    with pytest.raises(KeyboardInterrupt), pods.pod_workers(CLUSTER, job) as finished:
        wait_until(
            lambda: [p["status"]["phase"] for p in kubernetes.pods.values()] == ["Running"] * 2
        )
        assert not finished()
        raise KeyboardInterrupt


def test_a_missing_permission_is_named_and_leaves_nothing(kubernetes, job):
    without_services = '[{"op": "remove", "path": "/rules/1"}]'
    kubernetes.kubectl("patch", "role", "shelfsight-workers", "--type=json", "-p", without_services)
    with pytest.raises(ShelfsightError, match=r"(?s)services is forbidden.*permissions\.yaml"):
        train(job)


def test_an_outage_of_the_api_server_is_outlasted():
    app, answers = Flask(__name__), [({}, 503), ({"kind": "Job"}, 200)]
    app.add_url_rule("/<path:_>", "any", lambda _: answers.pop(0))
    with serving(app) as address:
        settings = client.Configuration(host=address)
        settings.retries = namespace._RETRIES
        own = namespace.Namespace(client.ApiClient(settings), "shop")
        assert own.ask("GET", "jobs", "any") == {"kind": "Job"}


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
