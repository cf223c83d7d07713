"""One loaded version of a model."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from shelfsight.serving.runtime.lite_network import LiteNetwork
from shelfsight.serving.runtime.warmup import warmup_images
from shelfsight.storage.paths import plain_path
from shelfsight.storage.version import DECODE, DEFAULT_SIGNATURE, STAGES, SUPPRESS, ModelVersion
from shelfsight.support.errors import ShelfsightError

Tensors = dict[str, np.ndarray]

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

_under_way: set[object] = set()  # The requests and loads of all models, which share the cores.


class ModelError(ShelfsightError):
    """A version can't be loaded, or refuses its input."""

    def __init__(self, message: str, code: int = tf.errors.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code  # One of `tf.errors`.


class LoadedModel:
    """Runs in a session of its own, as in TF Serving, which frees all when it is dropped."""

    def __init__(self, folder: Path) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=SESSION_CONFIG)
        self.has_gpu = bool(tf.config.list_physical_devices("GPU"))
        with _busy(), plain_path(folder) as path, self._session.graph.as_default():
            with _as_model_error():
                meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
            self._definitions = {
                name: SignatureDef.FromString(signature.SerializeToString())  # Frees the rest.
                for name, signature in meta_graph.signature_def.items()
            }
            self.signatures = {n: s for n, s in self._definitions.items() if n not in STAGES}
            self.signature(DEFAULT_SIGNATURE)
            version, self.lite_network = ModelVersion(path), None
            if version.lite_network_file.exists() and not self.has_gpu:  # A GPU is the faster.
                self.lite_network = LiteNetwork(version.lite_network_file.read_bytes())
            # The first run is slow, and it is the one that shows whether the version works.
            for signature_name, images in warmup_images(version):
                self.run(images, signature_name)

    @property
    def input_size(self) -> int | None:
        """The side that images are resized to, if the version has stages."""
        if decode := self._definitions.get(DECODE):
            return decode.outputs["pixels"].tensor_shape.dim[1].size
        return None

    def signature(self, name: str) -> SignatureDef:
        if name not in self.signatures:
            known = ", ".join(sorted(key for key in self.signatures if not key.startswith("__")))
            message = f"The model has no signature {name!r}. It has: {known}."
            raise ModelError(message, tf.errors.FAILED_PRECONDITION)
        return self.signatures[name]

    def detect(self, content: bytes) -> Tensors:
        """One image's rows of the outputs."""
        return {name: values[0] for name, values in self.run([content]).items()}

    def run(self, images: Sequence[bytes], signature_name: str = DEFAULT_SIGNATURE) -> Tensors:
        """A signature's outputs for encoded images. Memory grows with their number."""
        [input_name] = self.signature(signature_name).inputs
        inputs = {input_name: np.array(images, object)}  # NumPy's own strings lose final zeros.
        if signature_name != DEFAULT_SIGNATURE or not self.lite_network:
            return self.call(signature_name, inputs)
        with _busy():
            pixels = self.call(DECODE, inputs)["pixels"]
            return self.call(SUPPRESS, self.lite_network.run(pixels, alone=len(_under_way) == 1))

    def call(self, name: str, inputs: Tensors) -> Tensors:
        """Runs a signature or a stage in TensorFlow."""
        definition = self._definitions[name]
        with _as_model_error():
            return self._session.run(
                {key: tensor.name for key, tensor in definition.outputs.items()},
                {definition.inputs[key].name: values for key, values in inputs.items()},
                IN_THIS_THREAD if name in STAGES else None,
            )


@contextmanager
def _busy() -> Iterator[None]:
    _under_way.add(work := object())
    try:
        yield
    finally:
        _under_way.remove(work)


@contextmanager
def _as_model_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        # The session wraps the op's own error in one with a stack trace and this machine's paths.
        cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
        message = re.sub(r"\{\{.*?\}\}", "", cause.message.partition("\n\t [[")[0]).strip()
        raise ModelError(message, error.error_code) from None
