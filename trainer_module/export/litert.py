"""The network alone as a LiteRT file, which the server runs faster than TensorFlow can."""

import logging
from collections.abc import Callable, Sequence

import tensorflow as tf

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
    # The other converter spends a second on freezing variables, of which there are none.
    return tf.compat.v1.lite.TFLiteConverter(
        traced.graph.as_graph_def(), traced.inputs, traced.outputs
    ).convert()
