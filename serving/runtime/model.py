"""One loaded version of a model."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from shelfsight.serving.limits import MAX_IMAGES_PER_REQUEST
from shelfsight.serving.runtime.lite_network import LiteNetwork
from shelfsight.serving.server.refusal import Refusal, invalid
from shelfsight.storage.paths import plain_path
from shelfsight.storage.version import DECODE, DEFAULT_SIGNATURE, STAGES, SUPPRESS, ModelVersion

Tensors = dict[str, np.ndarray]

IMAGES_PER_RUN = 8  # Memory grows with the batch, so a larger one runs in parts.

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


class LoadedModel:
    """Runs in a session of its own, as in TF Serving, which frees all when it is dropped."""

    def __init__(self, folder: Path) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=SESSION_CONFIG)
        self._callables: dict[str, Callable[..., list[np.ndarray]]] = {}
        with _busy(), plain_path(folder) as path, self._session.graph.as_default():
            with _as_refusal():
                meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
            self._definitions = {
                name: type(signature).FromString(signature.SerializeToString())  # Frees the rest.
                for name, signature in meta_graph.signature_def.items()
            }
            self.signatures = {n: s for n, s in self._definitions.items() if n not in STAGES}
            self.signature(DEFAULT_SIGNATURE)
            self.lite_network = _lite_network(ModelVersion(path).lite_network_file)
            self._warm_up(ModelVersion(path).warmup_file)

    def _warm_up(self, file: Path) -> None:
        """The first run is slow, and it is the one that shows whether the version works."""
        if file.exists():
            for record in tf.compat.v1.io.tf_record_iterator(str(file)):
                self.run(PredictionLog.FromString(record).predict_log.request)

    def signature(self, name: str) -> Any:
        name = name or DEFAULT_SIGNATURE
        if name not in self.signatures:
            known = ", ".join(sorted(key for key in self.signatures if not key.startswith("__")))
            message = f"The model has no signature {name!r}. It has: {known}."
            raise Refusal(StatusCode.FAILED_PRECONDITION, message)
        return self.signatures[name]

    def run(self, request: Any) -> Tensors:
        """The outputs for a PredictRequest."""
        signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = self.signature(signature_name)
        if set(request.inputs) != set(signature.inputs) or len(request.inputs) != 1:
            raise invalid(
                f"The inputs must be {sorted(signature.inputs)}, not {sorted(request.inputs)}."
            )
        [(input_name, tensor)] = request.inputs.items()
        values = _strings(input_name, tensor)
        names = _output_names(signature, request.output_filter)
        batches = [
            values[start : start + IMAGES_PER_RUN]
            for start in range(0, max(len(values), 1), IMAGES_PER_RUN)
        ]
        if self.lite_network:
            parts = [self._detect_with(self.lite_network, batch) for batch in batches]
        else:
            parts = [self.call(signature_name, {input_name: batch}) for batch in batches]
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    def detect(self, content: bytes) -> Tensors:
        """One image's rows of the outputs."""
        request = PredictRequest(inputs={"image_bytes": tf.make_tensor_proto([content])})
        return {name: values[0] for name, values in self.run(request).items()}

    def call(self, name: str, inputs: Tensors) -> Tensors:
        """Runs a signature or a stage in TensorFlow."""
        definition = self._definitions[name]
        outputs = sorted(definition.outputs)
        with _as_refusal():
            if name not in self._callables:
                options = CallableOptions(
                    feed=[definition.inputs[key].name for key in sorted(inputs)],
                    fetch=[definition.outputs[key].name for key in outputs],
                    run_options=IN_THIS_THREAD if name in STAGES else None,
                )
                # `Session.run` spends over half a millisecond a call on its arguments.
                self._callables[name] = self._session._make_callable_from_options(options)
            values = self._callables[name](*(inputs[key] for key in sorted(inputs)))
        return dict(zip(outputs, values, strict=True))

    def _detect_with(self, network: LiteNetwork, images: np.ndarray) -> Tensors:
        with _busy():
            pixels = self.call(DECODE, {"image_bytes": images})["pixels"]
            candidates = network.run(pixels, alone=len(_under_way) == 1)
            return self.call(SUPPRESS, candidates)


@contextmanager
def _busy() -> Iterator[None]:
    _under_way.add(work := object())
    try:
        yield
    finally:
        _under_way.remove(work)


def _lite_network(file: Path) -> LiteNetwork | None:
    """Not with a GPU, where TensorFlow is the faster."""
    if file.exists() and not tf.config.list_physical_devices("GPU"):
        return LiteNetwork(file.read_bytes())
    return None


def _strings(name: str, tensor: Any) -> np.ndarray:
    """All of our signatures take one list of strings."""
    count, shape = len(tensor.string_val), [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.dtype != tf.string.as_datatype_enum or shape != [count]:
        raise invalid(
            f"{name} must be a DT_STRING tensor of shape [N] with N values. "
            f"It has the shape {shape[:8]} and {count} string values."
        )
    if count > MAX_IMAGES_PER_REQUEST:
        raise invalid(f"A request takes {MAX_IMAGES_PER_REQUEST} images at most, not {count}.")
    return np.array(list(tensor.string_val), dtype=object)  # NumPy's own strings lose final zeros.


def _output_names(signature: Any, wanted: Sequence[str]) -> list[str]:
    if len(set(wanted)) < len(wanted) or not set(wanted) <= set(signature.outputs):
        raise invalid(f"output_filter takes each of {sorted(signature.outputs)} at most once.")
    return list(wanted or signature.outputs)


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        # The session wraps the op's own error in one with a stack trace and this machine's paths.
        cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
        message = re.sub(r"\{\{.*?\}\}", "", cause.message.partition("\n\t [[")[0]).strip()
        raise Refusal(error.error_code, message) from None
