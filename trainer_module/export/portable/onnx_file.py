"""Writes and runs ONNX files."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tf2onnx

from shelfsight.trainer_module.export.portable.graphs import Graph

_OPSET = 17


def convert(graph: Graph, metadata: dict[str, Any]) -> bytes:
    model, _ = tf2onnx.convert.from_function(graph.traced(), graph.specs, opset=_OPSET)
    del model.graph.input[len(graph.inputs) :]
    for name, (values, scales) in graph.weight_inputs.items():
        if scales is None:
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
            continue
        # The file holds int8, and the runtime folds these two nodes into floats as it loads.
        parts = {f"{name}_int8": values, f"{name}_scales": scales[:, None].astype(np.float32)}
        model.graph.initializer.extend(map(onnx.numpy_helper.from_array, parts.values(), parts))
        [integers, factors], floats = parts, f"{name}_floats"
        model.graph.node.insert(0, onnx.helper.make_node("Mul", [floats, factors], [name]))
        cast = onnx.helper.make_node("Cast", [integers], [floats], to=onnx.TensorProto.FLOAT)
        model.graph.node.insert(0, cast)
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in metadata.items()}
    onnx.helper.set_model_props(model, texts)
    return model.SerializeToString()


def load(file: Path) -> Callable[..., dict[str, np.ndarray]]:
    session = onnxruntime.InferenceSession(file.read_bytes())
    names = [output.name for output in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(names, inputs), strict=True))
