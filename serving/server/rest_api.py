"""TF Serving's REST routes: status, metadata and :predict."""

import re
from typing import Any

from flask import Flask, request
from grpc import StatusCode
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from werkzeug.exceptions import HTTPException

from shelfsight.serving.limits import MAX_REQUEST_BYTES, MEGABYTE
from shelfsight.serving.server import rest_json
from shelfsight.serving.server.refusal import Refusal, invalid
from shelfsight.serving.server.service import Service

ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)"
    r"(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>|/metadata|:predict)"
)
HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
}


def create_rest_app(service: Service) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    actions = {
        ("GET", ""): _status,
        ("GET", "/metadata"): _metadata,
        ("POST", ":predict"): _predict,
    }

    @app.before_request
    def answer() -> dict[str, Any]:
        """Takes the place of Flask's routing, since here a wrong route is a 400."""
        route = ROUTE.fullmatch(request.path)
        if not route or (request.method, route["action"]) not in actions:
            raise invalid(f"Malformed request: {request.method} {request.path}")
        spec = ModelSpec(name=route["name"], version_label=route["label"])
        if route["version"]:
            spec.version.value = int(route["version"])
        return actions[request.method, route["action"]](service, spec)

    @app.errorhandler(Refusal)
    def refused(refusal: Refusal) -> tuple[dict[str, str], int]:
        return {"error": str(refusal)}, HTTP_STATUS.get(refusal.code, 500)

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> tuple[dict[str, Any], int]:
        too_large = f"A request takes {MAX_REQUEST_BYTES // MEGABYTE} MB at most."
        return {"error": too_large if error.code == 413 else error.description}, error.code or 500

    return app


def _status(service: Service, spec: Any) -> dict[str, Any]:
    versions = [
        {
            "version": str(v.number),
            "state": v.state,
            "status": {"error_code": v.error_code.name, "error_message": v.error_message},
        }
        for v in service.status(spec)
    ]
    return {"model_version_status": versions}


def _metadata(service: Service, spec: Any) -> dict[str, Any]:
    model, found = service.find(spec)
    signatures = {name: rest_json.describe(value) for name, value in model.signatures.items()}
    version = str(found.version.value)
    return {
        "model_spec": {"name": found.name, "signature_name": "", "version": version},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _predict(service: Service, spec: Any) -> dict[str, Any]:
    with service.admission.turn(request.content_length or 0):  # Before the body takes memory.
        body = rest_json.parse(request.get_data(cache=False))
        spec.signature_name = body.get("signature_name", "")
        model, _ = service.find(spec)
        input_name = next(iter(model.signature(spec.signature_name).inputs), "")
        values = rest_json.read_input(body, input_name)
        shape = {"dim": [{"size": len(values)}]}
        tensor = TensorProto(dtype="DT_STRING", tensor_shape=shape, string_val=values)
        outputs, _ = service.predict(PredictRequest(model_spec=spec, inputs={input_name: tensor}))
    return rest_json.as_rows(outputs) if "instances" in body else rest_json.as_columns(outputs)
