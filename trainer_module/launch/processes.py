"""A job's workers as processes on this machine."""

import json
import logging
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from shelfsight.support.errors import ShelfsightError
from shelfsight.support.processes import helper
from shelfsight.trainer_module import worker
from shelfsight.trainer_module.launch.job import Job

# glibc hands large tensors back to the kernel, and faulting them in again takes a sixth of a step.
KEEP_FREED_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
}

Task = tuple[str, int]  # Its kind and index in TF_CONFIG.

log = logging.getLogger("shelfsight.progress")


@contextmanager
def local_workers(job: Job) -> Iterator[Callable[[], bool]]:
    """Starts the workers, and ends them on leaving. Gives a function that says whether all have
    finished, and raises once the training can't go on."""
    with ExitStack() as stack:
        settings = cluster_settings(job.options.tasks())
        if len(settings) > 1:  # Its server takes only the port from TF_CONFIG.
            log.info(
                "TensorFlow's workers listen on every network interface, with no login. "
                "Use them behind a firewall."
            )
        processes = {task: stack.enter_context(_worker(job, own)) for task, own in settings.items()}
        yield lambda: _finished(processes, job)


def _worker(job: Job, cluster: dict[str, str]) -> AbstractContextManager[subprocess.Popen]:
    variables = KEEP_FREED_MEMORY | dict(os.environ) | cluster
    return helper(worker.__name__, str(job.file.absolute()), env=variables, stdout=2)


def _finished(processes: dict[Task, subprocess.Popen], job: Job) -> bool:
    statuses = {task: process.poll() for task, process in processes.items()}
    if statuses.get(("chief", 0)) == 0:
        return True
    for (kind, index), status in statuses.items():
        if not status:
            continue
        # The chief can start only when all are there.
        is_spare = (
            kind == "worker" and job.options.parameter_servers and job.messages.has_progress()
        )
        if is_spare and sum(task[0] == "worker" for task in processes) > 1:
            log.info("Training worker %d has ended. The others go on.", index)
            del processes[kind, index]
        elif status == -signal.SIGKILL:
            raise ShelfsightError(
                f"Training {kind} {index} was killed, perhaps for lack of memory. "
                "The same command resumes; a smaller --batch-size needs less memory."
            )
        else:
            raise ShelfsightError(f"Training {kind} {index} failed with status {status}.")
    return all(status == 0 for status in statuses.values())


def cluster_settings(counts: dict[str, int]) -> dict[Task, dict[str, str]]:
    """One worker inherits `TF_CONFIG`, if there is one. Several get a cluster of their own."""
    if counts == {"worker": 1}:
        return {("worker", 0): {}}
    with ExitStack() as stack:

        def free_address() -> str:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            return f"localhost:{listener.getsockname()[1]}"

        cluster = {kind: [free_address() for _ in range(count)] for kind, count in counts.items()}
    return {
        (kind, index): {
            "TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})
        }
        for kind, count in counts.items()
        for index in range(count)
    }
