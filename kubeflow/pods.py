"""A training's workers as pods: started, followed and removed by the training step."""

import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from shelfsight.kubeflow.cluster import POD_NAME, Cluster
from shelfsight.kubeflow.compiled_run import CompiledRun
from shelfsight.kubeflow.namespace import Namespace
from shelfsight.kubeflow.pod_worker import beat
from shelfsight.kubeflow.worker_job import (
    LABEL,
    Manifest,
    job_manifest,
    job_names,
    service_manifest,
)
from shelfsight.storage.paths import place
from shelfsight.support.errors import ShelfsightError
from shelfsight.trainer_module.launch.job import Job

POLL_SECONDS = 2
START_SECONDS = 1800  # For a new node, and its pull of the image.

log = logging.getLogger("shelfsight.progress")


def run_fn(fn_args: Any) -> None:
    from shelfsight.trainer_module.run import describe_job, run_job

    plan = CompiledRun.read(place(fn_args.model_run_dir).parents[2])  # RUN/Trainer/model_run/ID
    run_job(describe_job(fn_args), partial(pod_workers, plan.cluster))


@contextmanager
def pod_workers(cluster: Cluster, job: Job) -> Iterator[Callable[[], bool]]:
    """Like `local_workers`: gives a function that says whether all have finished, or raises."""
    namespace, name = Namespace.of_this_pod(), f"shelfsight-workers-{secrets.token_hex(4)}"
    step = namespace.ask("GET", "pods", os.environ[POD_NAME])
    beat(job.file)
    with ExitStack() as removals:
        try:
            created = []
            for kind, own in job_names(name, job).items():
                manifest = job_manifest(name, kind, job, cluster, step)
                created.append(namespace.ask("POST", "jobs", body=manifest))
                removals.callback(_remove, namespace, own)
            namespace.ask("POST", "services", body=service_manifest(name, created[0]))
            log.info("Workers: the %d pods of the Job %s", job.options.workers, name)
            yield partial(_finished, namespace, name, job, time.monotonic() + START_SECONDS)
        except ShelfsightError as error:
            # The pods are about to go, and the first to complain may only have lost a killed peer.
            causes = [cause for pod in _pods(namespace, name) for cause in _failures(pod)]
            raise type(error)("\n".join([str(error), *causes])) from error


def _remove(namespace: Namespace, name: str) -> None:
    try:  # By default, Kubernetes keeps a deleted Job's pods and Service.
        namespace.ask("DELETE", "jobs", name, body={"propagationPolicy": "Background"})
    except ShelfsightError as error:
        log.info("The Job %s was not removed. %s", name, error)


def _finished(namespace: Namespace, name: str, job: Job, start_by: float) -> bool:
    time.sleep(POLL_SECONDS)
    beat(job.file)
    statuses = [
        namespace.ask("GET", "jobs", own)["status"] for own in job_names(name, job).values()
    ]
    ends = [
        {c["type"]: c for c in status.get("conditions", []) if c["status"] == "True"}
        for status in statuses
    ]
    if "Complete" in ends[0]:
        return True
    if failure := next((end["Failed"] for end in ends if "Failed" in end), None):
        raise ShelfsightError(f"Training failed: {failure.get('message')}")
    # Once steps are made, a worker that waits for a new node holds up no other.
    if time.monotonic() > start_by and not job.messages.has_progress():
        _require_started(_pods(namespace, name), name, sum(job.options.tasks().values()))
    return False


def _require_started(pods: list[Manifest], name: str, workers: int) -> None:
    """A Job waits for ever on a missing image, a full cluster or a quota."""
    waiting = [pod for pod in pods if pod["status"]["phase"] == "Pending"]
    if waiting or len(pods) < workers:
        cause = _obstacle(waiting[0]) if waiting else f"`kubectl events --for job/{name}` says why"
        raise ShelfsightError(f"Not all workers started in {START_SECONDS // 60} minutes: {cause}")


def _pods(namespace: Namespace, name: str) -> list[Manifest]:
    return namespace.ask("GET", "pods", labelSelector=f"{LABEL}={name}")["items"]


def _failures(pod: Manifest) -> Iterator[str]:
    for container in pod["status"].get("containerStatuses", []):
        if (end := container["state"].get("terminated", {})).get("exitCode"):
            last_words = end.get("message", "").strip().rpartition("\n")[2]
            how = f"{end.get('reason', 'Error')}, status {end['exitCode']}"
            yield f"The pod {pod['metadata']['name']} failed ({how}). {last_words}".strip()


def _obstacle(pod: Manifest) -> str:
    status = pod["status"]
    states = [c["state"].get("waiting", {}) for c in status.get("containerStatuses", [])]
    facts = [*states, *status.get("conditions", [])]
    return next((fact["message"] for fact in facts if fact.get("message")), "a pod is pending")
