"""PredictionService, ModelService and the standard health service."""

import json
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from shelfsight.serving.access import Access
from shelfsight.serving.hosting import address
from shelfsight.serving.limits import (
    IDLE_SECONDS,
    MAX_REQUEST_BYTES,
    MEGABYTE,
    SHUTDOWN_SECONDS,
    THREADS,
)
from shelfsight.serving.monitor import LIST_MODELS, Monitor, note
from shelfsight.serving.server.grpc_door import Door
from shelfsight.serving.server.grpc_intake import Intake
from shelfsight.serving.server.refusal import EXPECTED_ERRORS, invalid, status_code
from shelfsight.serving.server.service import Service
from shelfsight.serving.wire import MODELS_KEY
from shelfsight.storage.version import DEFAULT_SIGNATURE
from shelfsight.support.errors import InputError

# TF Serving uses the short names, and gRPC's convention is the full ones.
HEALTH_NAMES = ["", "PredictionService", "ModelService"]
HEALTH_NAMES += [f"tensorflow.serving.{name}" for name in HEALTH_NAMES[1:]]

MAX_CALLS = 2 * THREADS  # With those whose message has not arrived.
VALUE_FIELDS = {"float32": "float_val", "int32": "int_val", "int64": "int64_val"}
MAX_METADATA_CHARACTERS = 3000  # A client drops a reply with over 8 KB of metadata.


class GrpcServer:
    def __init__(
        self, service: Service, host: str, port: int, access: Access, monitor: Monitor
    ) -> None:
        options = {
            "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
            "grpc.so_reuseport": 0,  # Or two servers on one port silently share the requests.
            "grpc.max_connection_idle_ms": 1000 * IDLE_SECONDS,
            # This much of a message arrives before the Intake asks for it. Probing would raise it.
            "grpc.http2.lookahead_bytes": MEGABYTE // 2,
            "grpc.http2.bdp_probe": 0,
        }
        self._server = grpc.server(
            ThreadPoolExecutor(MAX_CALLS),
            interceptors=[Door(access, monitor), Intake()],
            options=list(options.items()),
            maximum_concurrent_rpcs=MAX_CALLS,
        )
        self._health, self._healthy = health.HealthServicer(), False
        for name in HEALTH_NAMES:
            self._health.set(name, health_pb2.HealthCheckResponse.NOT_SERVING)
        calls = _Calls(service)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(calls, self._server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(calls, self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self.set_healthy(bool(service.repository.names()))
        try:
            self.port = self._listen(address(host, port), access)
        except RuntimeError:
            raise InputError(
                f"Can't listen on {address(host, port)}. Set another --port."
            ) from None
        self._server.start()

    def _listen(self, where: str, access: Access) -> int:
        if not (access.certificate and access.private_key):
            return self._server.add_insecure_port(where)
        pair = access.private_key.read_bytes(), access.certificate.read_bytes()
        return self._server.add_secure_port(where, grpc.ssl_server_credentials([pair]))

    def set_healthy(self, healthy: bool) -> None:
        if healthy != self._healthy:
            self._healthy, states = healthy, health_pb2.HealthCheckResponse
            for name in HEALTH_NAMES:
                self._health.set(name, states.SERVING if healthy else states.NOT_SERVING)

    def stop(self) -> threading.Event:
        """Takes no new call. The event is set when the open ones are answered."""
        self._health.enter_graceful_shutdown()
        return self._server.stop(SHUTDOWN_SECONDS)


class _Calls(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, service: Service) -> None:
        self.service = service

    def Predict(self, request: Any, context: Any) -> Any:
        response, size = PredictResponse(), request.ByteSize()
        if not size:  # Our client reads the names from the refusal.
            note(call=LIST_MODELS)
        with self._refusal_as_status(context), self.service.admission.request(size):
            model, spec = self.service.find(request.model_spec)
            spec.signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
            signature = model.signature(spec.signature_name)
            images, names = _images(request, signature), _output_names(request, signature)
            outputs = self.service.predict(model, spec, images, context.is_active)
            response.model_spec.CopyFrom(spec)
            for name in names:
                _fill(response.outputs[name], outputs[name])
        return response

    def GetModelMetadata(self, request: Any, context: Any) -> Any:
        response = GetModelMetadataResponse()
        with self._refusal_as_status(context):
            if set(request.metadata_field) != {"signature_def"}:
                raise invalid("metadata_field must be signature_def.")
            model, spec = self.service.find(request.model_spec)
            response.model_spec.CopyFrom(spec)
            response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=model.signatures))
        return response

    def GetModelStatus(self, request: Any, context: Any) -> Any:
        response = GetModelStatusResponse()
        with self._refusal_as_status(context):
            if not request.HasField("model_spec"):
                raise invalid("The request has no model_spec.")
            for v in self.service.status(request.model_spec):
                status = {"error_code": v.error_code.name, "error_message": v.error_message}
                response.model_version_status.add(version=v.number, state=v.state, status=status)
        return response

    @contextmanager
    def _refusal_as_status(self, context: Any) -> Iterator[None]:
        try:
            yield
        except EXPECTED_ERRORS as refusal:
            names = json.dumps(self.service.repository.names())
            if len(names) <= MAX_METADATA_CHARACTERS:
                context.set_trailing_metadata([(MODELS_KEY, names)])
            context.set_code(status_code(refusal))
            context.set_details(str(refusal).encode()[:1000].decode(errors="ignore"))


def _images(request: Any, signature: Any) -> Sequence[bytes]:
    """All of our signatures take one list of strings."""
    if set(request.inputs) != set(signature.inputs) or len(request.inputs) != 1:
        raise invalid(
            f"The inputs must be {sorted(signature.inputs)}, not {sorted(request.inputs)}."
        )
    [(name, tensor)] = request.inputs.items()
    count, shape = len(tensor.string_val), [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.dtype != tf.string.as_datatype_enum or shape != [count]:
        raise invalid(
            f"{name} must be a DT_STRING tensor of shape [N] with N JPEG or PNG files. "
            f"It has the shape {shape[:8]} and {count} string values."
        )
    return tensor.string_val


def _output_names(request: Any, signature: Any) -> list[str]:
    wanted = request.output_filter
    if len(set(wanted)) < len(wanted) or not set(wanted) <= set(signature.outputs):
        raise invalid(f"output_filter takes each of {sorted(signature.outputs)} at most once.")
    return list(wanted or signature.outputs)


def _fill(tensor: Any, values: np.ndarray) -> None:
    """Callers of TF Serving read float_val and its kin, which make_tensor_proto leaves empty."""
    tensor.dtype = tf.as_dtype(values.dtype).as_datatype_enum
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    field = "string_val" if values.dtype == object else VALUE_FIELDS[values.dtype.name]
    getattr(tensor, field).extend(values.ravel().tolist())
