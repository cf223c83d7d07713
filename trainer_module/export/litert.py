"""Converts functions to LiteRT, which starts and runs faster than TensorFlow."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from shelfsight.trainer_module.export.signatures import Tensors
from shelfsight.trainer_module.models.detector import Candidates


def convert(candidates: Callable[[tf.Tensor], Candidates], side: int) -> bytes | None:
    """None if LiteRT's builtin ops can't express the network. TensorFlow then serves it."""
    try:
        return converted(lambda pixels: tf.concat(candidates(pixels), -1), [(1, side, side, 3)])
    except Exception as error:  # TensorFlow does not export the class of its ConverterError.
        logging.warning("The model gets no LiteRT file: %s", error)
        return None


def converted(network: Callable[..., tf.Tensor], shapes: Sequence[Sequence[int]]) -> bytes:
    traced = tf.function(network, autograph=False).get_concrete_function(
        *map(tf.TensorSpec, shapes)
    )
    return _converted(traced, traced.outputs)


def converted_stage(stage: Callable[..., Tensors], **inputs: tf.TensorSpec) -> bytes:
    """Its inputs keep their names, and its outputs are named `output/NAME`."""
    outputs: list[tf.Tensor] = []

    def named(**given: tf.Tensor) -> list[tf.Tensor]:
        outputs.extend(tf.identity(x, f"output/{name}") for name, x in stage(**given).items())
        return outputs

    return _converted(tf.function(named, autograph=False).get_concrete_function(**inputs), outputs)


def _converted(traced: Any, outputs: Sequence[tf.Tensor]) -> bytes:
    # The other converter spends a second on freezing variables, of which there are none.
    graph = traced.graph.as_graph_def()
    return tf.compat.v1.lite.TFLiteConverter(graph, traced.inputs, outputs).convert()
