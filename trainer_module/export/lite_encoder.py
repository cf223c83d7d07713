"""The encoder as a LiteRT file with int8 kernels, a quarter of its size in float.

TensorFlow's converter takes gigabytes for so large a network, and in 2.16 it gives each kernel one
scale. So it converts the graph alone, with the weights as inputs, and they are filled in after.
"""

from collections.abc import Mapping

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from shelfsight.trainer_module.export.litert import converted
from shelfsight.trainer_module.models.recognizer import siglip
from shelfsight.trainer_module.models.recognizer.siglip import Weight


def convert_encoder(weights: Mapping[str, Weight], merge_tokens: bool) -> bytes:
    def network(pixels: tf.Tensor, *inputs: tf.Tensor) -> tf.Tensor:
        return siglip.embed(pixels, dict(zip(weights, inputs, strict=True)), merge_tokens)

    shapes = [(1, siglip.SIDE, siglip.SIDE, 3), *(x.values.shape for x in weights.values())]
    model = schema.ModelT.InitFromPackedBuf(converted(network, shapes))
    return filled(model, dict(zip(model.subgraphs[0].inputs[1:], weights.values(), strict=True)))


def filled(model: schema.ModelT, weights: Mapping[int, Weight]) -> bytes:
    """The file, with these values in place of the inputs that have these tensors' numbers."""
    graph = model.subgraphs[0]
    graph.inputs = [place for place in graph.inputs if place not in weights]
    for signature in model.signatureDefs or ():
        signature.inputs = [one for one in signature.inputs if one.tensorIndex not in weights]
    for place, (values, scales) in weights.items():
        tensor = graph.tensors[place]
        tensor.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=values.reshape(-1).view(np.uint8)))
        if scales is not None:
            zeros, tensor.type = np.zeros(len(scales), np.int64), schema.TensorType.INT8
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zeros)
    builder = flatbuffers.Builder(sum(x.values.nbytes for x in weights.values()) + 2**21)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
