"""What the program expects around it: environment variables, and the mark of a work folder."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

FORMAT_FILE = "shelfsight-format"  # Marks a work folder, which a reader of photos passes over.
# Training fails with fewer. Kubeflow's `--gpus` sets it.
REQUIRED_GPUS = "SHELFSIGHT_REQUIRED_GPUS"
NVIDIA_DRIVER = Path("/dev/nvidiactl")
# A container may have fewer cores than its machine. macOS does not say which.
ALLOWED_CORES = (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()) or 1

# TensorFlow reads these when it is imported, so each entry point sets them first.
_DEFAULTS = {
    "TF_ENABLE_ONEDNN_OPTS": "1",  # A fifth faster, and off without AVX-512.
    # Or the pipeline's process takes all of a GPU's memory, and leaves its helpers none.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shelfsight"


def set_tensorflow_defaults() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def set_local_defaults() -> None:
    """Not for a pod, which logs in through the cloud's metadata server."""
    os.environ.setdefault("NO_GCE_CHECK", "true")  # Or Google's libraries probe for that server.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")  # And so do Amazon's.
    set_tensorflow_defaults()


def load_cusolver() -> None:
    """TensorFlow 2.21 does not look where pip puts cuSOLVER, and then sees no GPU. A library that
    is already loaded is found by its name."""
    for folder in sys.path:
        for file in Path(folder, "nvidia/cusolver/lib").glob("libcusolver.so.*"):
            with suppress(OSError):  # The worker then says that it has no GPU.
                ctypes.CDLL(str(file))
