"""A job's workers as processes on this machine."""

import json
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


@contextmanager
def local_workers(job: Job) -> Iterator[Callable[[], bool]]:
    """Starts the workers, and ends them on leaving. Gives a function that says whether all have
    finished, and raises once one has failed."""
    with ExitStack() as stack:
        clusters = cluster_settings(job.options.workers)
        processes = [stack.enter_context(_worker(job, cluster)) for cluster in clusters]
        yield lambda: _finished(processes)


def _worker(job: Job, cluster: dict[str, str]) -> AbstractContextManager[subprocess.Popen]:
    variables = KEEP_FREED_MEMORY | dict(os.environ) | cluster
    return helper(worker.__name__, str(job.file.absolute()), env=variables, stdout=2)


def _finished(processes: list[subprocess.Popen]) -> bool:
    statuses = [process.poll() for process in processes]
    for index, status in enumerate(statuses):
        if status == -signal.SIGKILL:
            raise ShelfsightError(
                f"Training worker {index} was killed, perhaps for lack of memory. "
                "The same command resumes; a smaller --batch-size needs less memory."
            )
        if status:
            raise ShelfsightError(f"Training worker {index} failed with status {status}.")
    return all(status == 0 for status in statuses)


def cluster_settings(workers: int) -> list[dict[str, str]]:
    """One worker inherits `TF_CONFIG`, if there is one. Several get a cluster of their own."""
    if workers == 1:
        return [{}]
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(workers)
        ]
        cluster = {"worker": [f"localhost:{one.getsockname()[1]}" for one in listeners]}
    return [
        {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})}
        for index in range(workers)
    ]
