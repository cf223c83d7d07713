"""A version's SavedModel in TensorFlow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from shelfsight.serving.runtime.chain import Tensors
from shelfsight.serving.runtime.photo import Photo
from shelfsight.storage.version import CROP, NETWORK, STAGES
from shelfsight.support.errors import ShelfsightError

# Placing ops that no request runs, and the optimizer's second pass, only make loading slower.
SESSION_CONFIG = tf.compat.v1.ConfigProto(
    graph_options={
        "place_pruned_graph": True,
        "rewrite_options": {"meta_optimizer_iterations": "ONE"},
    }
)
# The stages around the network are hundreds of tiny ops, which a thread pool only delays.
IN_THIS_THREAD = tf.compat.v1.RunOptions(inter_op_thread_pool=-1)


tf.get_logger().setLevel("ERROR")


class ModelError(ShelfsightError):
    """A version can't be loaded, or refuses its input."""

    def __init__(self, message: str, code: int = tf.errors.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code  # One of `tf.errors`.


class Session:
    """Each version has its own, as in TF Serving, which frees all when it is dropped."""

    def __init__(self, folder: Path) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=SESSION_CONFIG)
        with self._session.graph.as_default(), _as_model_error():
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        self.definitions = {
            name: SignatureDef.FromString(signature.SerializeToString())  # Frees the rest.
            for name, signature in meta_graph.signature_def.items()
        }

    def stage(self, name: str, photo: Photo | None = None, /, **inputs: np.ndarray) -> Tensors:
        if photo and name == CROP:
            inputs["content"] = np.array(photo.source, object)
        elif photo:
            inputs["image_bytes"] = np.array([photo.source], object)
        return self.call(name, inputs)

    def call(self, name: str, inputs: Tensors) -> Tensors:
        """Runs a signature or a stage in TensorFlow."""
        definition = self.definitions[name]
        with _as_model_error():
            return self._session.run(
                {key: tensor.name for key, tensor in definition.outputs.items()},
                {definition.inputs[key].name: values for key, values in inputs.items()},
                IN_THIS_THREAD if name in STAGES and name != NETWORK else None,
            )


@contextmanager
def _as_model_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        # The session wraps the op's own error in one with a stack trace and this machine's paths.
        cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
        message = re.sub(r"\{\{.*?\}\}", "", cause.message.partition("\n\t [[")[0]).strip()
        raise ModelError(message, error.error_code) from None
