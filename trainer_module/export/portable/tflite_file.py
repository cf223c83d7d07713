"""Writes and runs TFLite files, in LiteRT's builtin ops alone."""

import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from shelfsight.trainer_module.export.lite_encoder import filled
from shelfsight.trainer_module.export.portable.graphs import Graph


def convert(graph: Graph, metadata: dict[str, Any]) -> bytes:
    holder = tf.Module()
    holder.traced = graph.traced()
    function = holder.traced.get_concrete_function()
    content = tf.lite.TFLiteConverter.from_concrete_functions([function], holder).convert()
    if weights := graph.weight_inputs:
        model = schema.ModelT.InitFromPackedBuf(content)
        places = {one.name.decode(): one.tensorIndex for one in model.signatureDefs[0].inputs}
        content = filled(model, {places[name]: weight for name, weight in weights.items()})
    # A model's associated files are a zip at its end, as in TFLite's own metadata.
    file = io.BytesIO(content)
    with ZipFile(file, "a") as archive:
        archive.writestr("metadata.json", json.dumps(metadata, ensure_ascii=False))
    return file.getvalue()


def load(file: Path) -> Callable[..., dict[str, np.ndarray]]:
    interpreter = Interpreter(model_content=file.read_bytes(), num_threads=os.cpu_count())
    return interpreter.get_signature_runner()
