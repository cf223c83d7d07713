"""Speeds up a process that imports TensorFlow or TFX."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Collections take a fifth of these imports' time, and later ones would walk them again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
