"""A job's workers as processes on this machine."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from shelfsight.data.errors import ShelfsightError
from shelfsight.trainer_module import worker
from shelfsight.trainer_module.job import Job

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
    command = [
        sys.executable,
        "-m",
        worker.__name__,
        str(job.file.absolute()),
        worker.END_WITH_STDIN,
    ]
    with ExitStack() as stack:
        processes = []
        for cluster in cluster_settings(job.options.workers):
            process = subprocess.Popen(
                command,
                env=KEEP_FREED_MEMORY | dict(os.environ) | cluster,
                stdin=subprocess.PIPE,
                stdout=2,
                start_new_session=True,  # Ctrl-C is the parent's to handle.
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield lambda: _finished(processes)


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
