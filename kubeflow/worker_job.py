"""The Kubernetes objects of a training on several pods: an indexed Job, and a Service for DNS."""

import json
from typing import Any

from shelfsight.kubeflow import pod_worker
from shelfsight.kubeflow.cluster import GPU, Cluster
from shelfsight.support.environment import REQUIRED_GPUS
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.launch.processes import KEEP_FREED_MEMORY

Manifest = dict[str, Any]

LABEL = "shelfsight/workers"
PORT = 2222
_INDEX = "metadata.annotations['batch.kubernetes.io/job-completion-index']"
_INHERITED = (
    *("serviceAccountName", "imagePullSecrets", "securityContext"),
    *("nodeSelector", "tolerations"),
)
_NO_SIDECAR = {"sidecar.istio.io/inject": "false"}  # With one, a pod never completes.


def job_manifest(name: str, job: Job, cluster: Cluster, step: Manifest) -> Manifest:
    """`step` is the training step's pod. It owns the Job, and the workers run as it does."""
    container = _container(name, job, cluster, step)
    pod = {key: step["spec"][key] for key in _INHERITED if key in step["spec"]} | {
        "subdomain": name,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "containers": [container],
    }
    if not cluster.bucket:
        pod["volumes"] = [{"name": "work", "persistentVolumeClaim": {"claimName": cluster.volume}}]
        container["volumeMounts"] = [{"name": "work", "mountPath": cluster.mount}]
    labels = {LABEL: name} | _NO_SIDECAR
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "ownerReferences": [_reference(step)]},
        "spec": {
            "completionMode": "Indexed",
            "completions": job.options.workers,
            "parallelism": job.options.workers,
            "backoffLimit": 0,  # A restarted worker can't join the others again.
            "ttlSecondsAfterFinished": 3600,
            "template": {"metadata": {"labels": labels, "annotations": _NO_SIDECAR}, "spec": pod},
        },
    }


def service_manifest(created_job: Manifest) -> Manifest:
    name = created_job["metadata"]["name"]
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "ownerReferences": [_reference(created_job)]},
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {LABEL: name},
            "ports": [{"name": "tcp-tensorflow", "port": PORT}],
        },
    }


def _container(name: str, job: Job, cluster: Cluster, step: Manifest) -> Manifest:
    [main] = [container for container in step["spec"]["containers"] if container["name"] == "main"]
    hosts = [f"{name}-{index}.{name}:{PORT}" for index in range(job.options.workers)]
    # Kubernetes fills in `$(INDEX)`, from a variable that comes earlier in the list.
    tf_config = json.dumps({"cluster": {"worker": hosts}, "task": {"type": "worker", "index": "?"}})
    variables = KEEP_FREED_MEMORY | {"TF_CONFIG": tf_config.replace('"?"', "$(INDEX)")}
    variables[REQUIRED_GPUS] = str(cluster.gpus)
    requests = {"cpu": cluster.cpu, "memory": cluster.memory}
    return {
        "name": "worker",
        "image": main["image"],
        "command": ["python3", "-m", pod_worker.__name__, str(job.directory / job.file)],
        "env": [
            {"name": "INDEX", "valueFrom": {"fieldRef": {"fieldPath": _INDEX}}},
            *({"name": key, "value": value} for key, value in variables.items()),
        ],
        "resources": {
            "requests": {key: str(value) for key, value in requests.items() if value},
            "limits": {GPU: str(cluster.gpus)} if cluster.gpus else {},
        },
        "securityContext": main.get("securityContext", {}),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _reference(owner: Manifest) -> Manifest:
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    return kind | {key: owner["metadata"][key] for key in ("name", "uid")}
