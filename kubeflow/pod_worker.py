"""A worker in a pod. It ends when the training step stops beating.

Kubernetes removes the workers of a step that is deleted, but Argo keeps the pod of one that dies.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from shelfsight.storage.paths import place
from shelfsight.trainer_module import worker

HEARTBEAT = "heartbeat"
PATIENCE_SECONDS = 600  # Far more than a network volume takes to show a change.


def beat(job_file: Path) -> None:
    job_file.with_name(HEARTBEAT).write_text(str(time.time()))


def end_with_step(job_file: Path, patience: float) -> None:
    """Compares a beat with the one before it, since two machines' clocks differ."""
    last = None
    while (latest := _read_beat(job_file)) != last:
        last = latest
        time.sleep(patience)
    print("The training step has gone, so this worker ends.", file=sys.stderr, flush=True)
    os._exit(1)


def _read_beat(job_file: Path) -> str | None:
    with suppress(OSError):
        return job_file.with_name(HEARTBEAT).read_text()
    return None


if __name__ == "__main__":
    arguments = (place(sys.argv[1]), PATIENCE_SECONDS)
    threading.Thread(target=end_with_step, args=arguments, daemon=True).start()
    worker.main(sys.argv[1])
