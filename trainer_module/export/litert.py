"""The network alone as a LiteRT file, which the server runs faster than TensorFlow can."""

import logging
from collections.abc import Callable

import tensorflow as tf

from shelfsight.trainer_module.models.detector import Candidates


def convert(candidates: Callable[[tf.Tensor], Candidates], side: int) -> bytes | None:
    """None if LiteRT's builtin ops can't express the network. TensorFlow then serves it."""

    @tf.function(input_signature=[tf.TensorSpec([1, side, side, 3])], autograph=False)
    def network(pixels: tf.Tensor) -> tf.Tensor:
        return tf.concat(candidates(pixels), axis=-1)

    traced = network.get_concrete_function()
    # The other converter spends a second on freezing variables, of which there are none.
    converter = tf.compat.v1.lite.TFLiteConverter(
        traced.graph.as_graph_def(), traced.inputs, traced.outputs
    )
    try:
        return converter.convert()
    except Exception as error:  # TensorFlow does not export the class of its ConverterError.
        logging.warning("The model gets no LiteRT file: %s", error)
        return None
