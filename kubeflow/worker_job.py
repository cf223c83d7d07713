"""The Kubernetes objects of a training on several pods: indexed Jobs, and a Service for DNS."""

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
_RESTARTS = 3
_PRE_EMPTION_IS_FREE = {
    "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
}


def job_names(name: str, job: Job) -> dict[str, str]:
    """By the kind of task. The first one's end is the training's."""
    return {kind: name if kind == "worker" else f"{name}-{kind}" for kind in job.options.tasks()}


def job_manifest(name: str, kind: str, job: Job, cluster: Cluster, step: Manifest) -> Manifest:
    """`step` is the training step's pod. It owns the Job, and the workers run as it does."""
    if kind != "worker":  # These do not compute gradients.
        cluster = cluster.model_copy(update={"gpus": 0})
    container = _container(name, kind, job, cluster, step)
    volumes: list[Manifest] = []
    if not cluster.bucket:
        volumes.append({"name": "work", "persistentVolumeClaim": {"claimName": cluster.volume}})
    if cluster.gpus:  # NCCL needs far more than a pod's 64 MB.
        volumes.append({"name": "shared-memory", "emptyDir": {"medium": "Memory"}})
    places = {"work": cluster.mount, "shared-memory": "/dev/shm"}
    container["volumeMounts"] = [
        {"name": v["name"], "mountPath": places[v["name"]]} for v in volumes
    ]
    pod = {key: step["spec"][key] for key in _INHERITED if key in step["spec"]} | {
        "subdomain": name,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "containers": [container],
        "volumes": volumes,
    }
    labels, count = {LABEL: name} | _NO_SIDECAR, job.options.tasks()[kind]
    # Only the workers of parameter servers can join the others again.
    rejoins = kind == "worker" and job.options.parameter_servers
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": job_names(name, job)[kind], "ownerReferences": [_reference(step)]},
        "spec": {
            "completionMode": "Indexed",
            "completions": count,
            "parallelism": count,
            "backoffLimit": _RESTARTS * count if rejoins else 0,
            **({"podFailurePolicy": _PRE_EMPTION_IS_FREE} if rejoins else {}),
            "ttlSecondsAfterFinished": 3600,
            "template": {"metadata": {"labels": labels, "annotations": _NO_SIDECAR}, "spec": pod},
        },
    }


def service_manifest(name: str, created_job: Manifest) -> Manifest:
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


def _container(name: str, kind: str, job: Job, cluster: Cluster, step: Manifest) -> Manifest:
    [main] = [container for container in step["spec"]["containers"] if container["name"] == "main"]
    hosts = {
        task: [f"{own}-{index}.{name}:{PORT}" for index in range(job.options.tasks()[task])]
        for task, own in job_names(name, job).items()
    }
    # Kubernetes fills in `$(INDEX)`, from a variable that comes earlier in the list.
    tf_config = json.dumps({"cluster": hosts, "task": {"type": kind, "index": "?"}})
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
