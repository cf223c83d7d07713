"""What TensorFlow reads from the environment. Each entry point sets it before the import."""

import os

_DEFAULTS = {
    "TF_ENABLE_ONEDNN_OPTS": "1",  # A fifth faster, and off without AVX-512.
    # Or the pipeline's process takes all of a GPU's memory, and leaves its helpers none.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}


def set_tensorflow_defaults() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
