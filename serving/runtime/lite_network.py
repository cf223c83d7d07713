"""A version's network in LiteRT, whose kernels are much faster on one image than TensorFlow's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from shelfsight.serving.limits import RUNNING_AT_ONCE
from shelfsight.support.environment import ALLOWED_CORES

CORES = min(ALLOWED_CORES, RUNNING_AT_ONCE)


_under_way: set[object] = set()  # The requests and loads of all models, which share the cores.


@contextmanager
def busy() -> Iterator[None]:
    _under_way.add(work := object())
    try:
        yield
    finally:
        _under_way.remove(work)


def cores_to_use() -> int:
    """LiteRT's threads spin while they wait for each other, so only work that is alone spreads."""
    return CORES if len(_under_way) <= 1 else 1


class LiteNetwork:
    """An interpreter serves one thread at a time, so idle ones wait in a list."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._idle: dict[int, list[Interpreter]] = {1: [], CORES: []}
        self._lock = threading.Lock()

    def run(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        with self._interpreter(cores_to_use()) as interpreter:
            [source], [result] = interpreter.get_input_details(), interpreter.get_output_details()
            rows = np.empty((len(pixels), *result["shape"][1:]), np.float32)
            for index, image in enumerate(pixels):
                interpreter.tensor(source["index"])()[0] = image
                interpreter.invoke()
                rows[index] = interpreter.get_tensor(result["index"])
        return {"boxes": rows[..., :4], "scores": rows[..., 4:]}

    @contextmanager
    def _interpreter(self, threads: int) -> Iterator[Interpreter]:
        idle = self._idle[threads]
        with self._lock:
            interpreter = idle.pop() if idle else None
        if interpreter is None:
            interpreter = Interpreter(model_content=self._content, num_threads=threads)
            interpreter.allocate_tensors()
        yield interpreter
        idle.append(interpreter)
