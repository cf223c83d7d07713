"""What the program expects around it: environment variables, and the mark of a work folder."""

import os

FORMAT_FILE = "shelfsight-format"  # Marks a work folder, which a reader of photos passes over.

# TensorFlow reads these when it is imported, so each entry point sets them first.
_DEFAULTS = {
    "TF_ENABLE_ONEDNN_OPTS": "1",  # A fifth faster, and off without AVX-512.
    # Or the pipeline's process takes all of a GPU's memory, and leaves its helpers none.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}


def set_tensorflow_defaults() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
