"""Signs of life of a run on Kubeflow. A pod that is killed has no time to record its end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shelfsight.support.repeating import every

BEAT_SECONDS = 20
SILENT_STEP_SECONDS = 180  # Leaves room for a volume's caches, and for clocks that differ.
BETWEEN_STEPS_SECONDS = 3600  # For a new node, and its pull of the image.
_FOLDER = "heartbeats"


@contextmanager
def beating(run_dir: Path, step: str) -> Iterator[None]:
    """The step's file stays behind only if the process is killed."""
    file = run_dir / _FOLDER / step
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(b".")
    try:
        with every(BEAT_SECONDS, lambda: file.write_bytes(b".")):
            yield
    finally:
        file.unlink(missing_ok=True)


def is_alive(run_dir: Path, last_recorded: float) -> bool:
    """`last_recorded` is when ML Metadata last heard of the run."""
    beats = []
    for file in run_dir.glob(f"{_FOLDER}/*"):
        with suppress(FileNotFoundError):
            beats.append(file.stat().st_mtime)
    if beats:
        return time.time() - max(beats) < SILENT_STEP_SECONDS
    return time.time() - last_recorded < BETWEEN_STEPS_SECONDS
