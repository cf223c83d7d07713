"""One small stage in LiteRT. Its inputs may change their shapes from call to call."""

import threading
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

# An interpreter keeps the memory of its largest run, which for a shelf is hundreds of megabytes.
_RENEWED_AFTER_BYTES = 2**18


class LiteStage:
    def __init__(self, file: Path) -> None:
        self._content, self._lock = file.read_bytes(), threading.Lock()
        self._interpreter = Interpreter(model_content=self._content)
        self._inputs = {x["name"]: x["index"] for x in self._interpreter.get_input_details()}
        self._outputs = {
            x["name"].removeprefix("output/"): x["index"]
            for x in self._interpreter.get_output_details()
        }

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """It takes those of the inputs that it has a use for."""
        with self._lock:
            interpreter = self._interpreter
            if sum(x.nbytes for x in inputs.values()) > _RENEWED_AFTER_BYTES:
                self._interpreter = Interpreter(model_content=self._content)
            for name, index in self._inputs.items():
                interpreter.resize_tensor_input(index, inputs[name].shape)
            interpreter.allocate_tensors()
            for name, index in self._inputs.items():
                interpreter.set_tensor(index, inputs[name])
            interpreter.invoke()
            return {name: interpreter.get_tensor(index) for name, index in self._outputs.items()}
