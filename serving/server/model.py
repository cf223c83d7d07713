"""One loaded version of a model."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from shelfsight.serving.limits import MAX_IMAGES_PER_REQUEST
from shelfsight.serving.server.refusal import Refusal, invalid

DEFAULT_SIGNATURE = "serving_default"
IMAGES_PER_RUN = 8  # Memory grows with the batch, so a larger one runs in parts.

# The graph optimizer's second pass only makes loading slower.
SESSION_CONFIG = tf.compat.v1.ConfigProto(
    graph_options={"rewrite_options": {"meta_optimizer_iterations": "ONE"}}
)

tf.get_logger().setLevel("ERROR")


class Model:
    """Runs in a session of its own, as in TF Serving, which frees all when it is dropped."""

    def __init__(self, folder: Path) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=SESSION_CONFIG)
        with _plain_path(folder) as path, self._session.graph.as_default():
            with _as_refusal():
                meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
            self.signatures = {
                name: type(signature).FromString(signature.SerializeToString())  # Frees the rest.
                for name, signature in meta_graph.signature_def.items()
            }
            self.signature(DEFAULT_SIGNATURE)
            self._warm_up(path / "assets.extra" / "tf_serving_warmup_requests")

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

    def run(self, request: Any) -> dict[str, np.ndarray]:
        """The outputs for a PredictRequest."""
        signature = self.signature(request.model_spec.signature_name)
        if set(request.inputs) != set(signature.inputs) or len(request.inputs) != 1:
            raise invalid(
                f"The inputs must be {sorted(signature.inputs)}, not {sorted(request.inputs)}."
            )
        [(input_name, tensor)] = request.inputs.items()
        values = _strings(input_name, tensor)
        fetches = _fetches(signature, request.output_filter)
        feed = signature.inputs[input_name].name
        with _as_refusal():
            parts = [
                self._session.run(fetches, {feed: values[start : start + IMAGES_PER_RUN]})
                for start in range(0, max(len(values), 1), IMAGES_PER_RUN)
            ]
        return {name: np.concatenate([part[name] for part in parts]) for name in fetches}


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


def _fetches(signature: Any, wanted: Sequence[str]) -> dict[str, str]:
    if len(set(wanted)) < len(wanted) or not set(wanted) <= set(signature.outputs):
        raise invalid(f"output_filter takes each of {sorted(signature.outputs)} at most once.")
    return {name: signature.outputs[name].name for name in wanted or signature.outputs}


@contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """TensorFlow reads a checkpoint's path as a glob pattern, so one with [ ] is never found."""
    if not re.search(r"[][*?\\]", str(folder)):
        yield folder
        return
    with tempfile.TemporaryDirectory() as temporary:
        link = Path(temporary, folder.name)
        link.symlink_to(folder.absolute())
        yield link


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        # The session wraps the op's own error in one with a stack trace and this machine's paths.
        cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
        message = re.sub(r"\{\{.*?\}\}", "", cause.message.partition("\n\t [[")[0]).strip()
        raise Refusal(error.error_code, message) from None
