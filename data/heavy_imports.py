"""Speeds up a process that imports TensorFlow or TFX."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Keras and Beam import these if they are installed, which takes a second and a half.
_UNUSED = (
    *("matplotlib", "sklearn"),
    *("google.cloud.bigquery", "google.cloud.bigquery_storage_v1", "google.cloud.pubsub"),
)


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Collections take a fifth of these imports' time, and later ones would walk them again."""
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
