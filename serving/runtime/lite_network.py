"""A version's network in LiteRT, whose kernels are much faster on one image than TensorFlow's."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import tensorflow as tf

from shelfsight.serving.limits import RUNNING_AT_ONCE

# A container may have fewer cores than its machine. macOS does not say which.
_ALLOWED = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
CORES = min(len(_ALLOWED) or os.cpu_count() or 1, RUNNING_AT_ONCE)

warnings.filterwarnings("ignore", r"\s*Warning: tf.lite.Interpreter is deprecated")


class LiteNetwork:
    """An interpreter serves one thread at a time, so idle ones wait in a list."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._idle: dict[int, list[tf.lite.Interpreter]] = {1: [], CORES: []}
        self._lock = threading.Lock()

    def run(self, pixels: np.ndarray, alone: bool = True) -> dict[str, np.ndarray]:
        """LiteRT's threads spin while they wait for each other, so only a request that is `alone`
        spreads over the cores."""
        with self._interpreter(CORES if alone else 1) as interpreter:
            [source], [result] = interpreter.get_input_details(), interpreter.get_output_details()
            rows = np.empty((len(pixels), *result["shape"][1:]), np.float32)
            for index, image in enumerate(pixels):
                interpreter.tensor(source["index"])()[0] = image
                interpreter.invoke()
                rows[index] = interpreter.get_tensor(result["index"])
        return {"boxes": rows[..., :4], "scores": rows[..., 4:]}

    @contextmanager
    def _interpreter(self, threads: int) -> Iterator[tf.lite.Interpreter]:
        idle = self._idle[threads]
        with self._lock:
            interpreter = idle.pop() if idle else None
        # With no core to spare, Linux often wakes LiteRT's threads on the caller's, where they
        # take turns. So the caller gets the first core, and they inherit the others.
        cores = _ALLOWED if threads == len(_ALLOWED) else []
        if interpreter is None:
            with _only_on(cores[1:]):
                interpreter = tf.lite.Interpreter(model_content=self._content, num_threads=threads)
                interpreter.allocate_tensors()
        with _only_on(cores[:1]):
            yield interpreter
        idle.append(interpreter)


@contextmanager
def _only_on(cores: list[int]) -> Iterator[None]:
    if not cores:
        yield
        return
    os.sched_setaffinity(0, cores)  # Of this thread.
    try:
        yield
    finally:
        os.sched_setaffinity(0, _ALLOWED)
