"""A recognizer's encoder in LiteRT."""

import threading
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from shelfsight.support.digests import file_digest
from shelfsight.support.environment import ALLOWED_CORES

_MOST_THREADS = 8


class LiteEncoder:
    """Each interpreter would hold its own copy of the weights, so there is one, on all cores."""

    def __init__(self, content: bytes) -> None:
        threads = min(ALLOWED_CORES, _MOST_THREADS)
        self._interpreter = Interpreter(model_content=content, num_threads=threads)
        self._interpreter.allocate_tensors()
        [self._source], [self._result] = (
            self._interpreter.get_input_details(),
            self._interpreter.get_output_details(),
        )
        self._lock = threading.Lock()

    @property
    def side(self) -> int:
        return int(self._source["shape"][1])

    @property
    def width(self) -> int:
        return int(self._result["shape"][-1])

    def features(self, crop: np.ndarray) -> np.ndarray:
        with self._lock:
            self._interpreter.tensor(self._source["index"])()[0] = crop
            self._interpreter.invoke()
            return self._interpreter.get_tensor(self._result["index"])[0]


_in_use: WeakValueDictionary[str, LiteEncoder] = WeakValueDictionary()


def shared(file: Path) -> LiteEncoder:
    """Versions with the same encoder share it, so a push takes no more memory."""
    digest = file_digest(file)
    return _in_use.get(digest) or _in_use.setdefault(digest, LiteEncoder(file.read_bytes()))
