"""TF Serving's REST routes: status, metadata and :predict."""

import re
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, jsonify, request
from grpc import StatusCode
from tensorflow_serving.apis.model_pb2 import ModelSpec
from werkzeug.exceptions import HTTPException

from shelfsight.serving.http_server import IS_WANTED
from shelfsight.serving.limits import MAX_REQUEST_BYTES, MEGABYTE
from shelfsight.serving.server import rest_json
from shelfsight.serving.server.refusal import EXPECTED_ERRORS, invalid, status_code
from shelfsight.serving.server.service import Service
from shelfsight.storage.version import DEFAULT_SIGNATURE

ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)"
    r"(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>|/metadata|:predict)"
)
TOO_LARGE = f"A request takes {MAX_REQUEST_BYTES // MEGABYTE} MB at most."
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
    actions: dict[tuple[str, str], Callable[[Service, ModelSpec], Any]] = {
        ("GET", ""): _status,
        ("GET", "/metadata"): _metadata,
        ("POST", ":predict"): _predict,
    }

    @app.before_request
    def answer() -> Any:
        """Takes the place of Flask's routing, since here a wrong route is a 400."""
        route = ROUTE.fullmatch(request.path)
        if not route or (request.method, route["action"]) not in actions:
            raise invalid(f"Malformed request: {request.method} {request.path}")
        spec = ModelSpec(name=route["name"], version_label=route["label"])
        if route["version"]:
            spec.version.value = int(route["version"])
        return actions[request.method, route["action"]](service, spec)

    for kind in EXPECTED_ERRORS:
        app.register_error_handler(kind, _refused)
    app.register_error_handler(HTTPException, _failed)
    return app


def _refused(error: Exception) -> tuple[dict[str, str], int]:
    return {"error": str(error)}, HTTP_STATUS.get(status_code(error), 500)


def _failed(error: HTTPException) -> tuple[dict[str, Any], int]:
    return {"error": error.description}, error.code or 500


def _status(service: Service, spec: ModelSpec) -> dict[str, Any]:
    versions = [
        {
            "version": str(v.number),
            "state": v.state,
            "status": {"error_code": v.error_code.name, "error_message": v.error_message},
        }
        for v in service.status(spec)
    ]
    return {"model_version_status": versions}


def _metadata(service: Service, spec: ModelSpec) -> dict[str, Any]:
    model, found = service.find(spec)
    signatures = {name: rest_json.describe(value) for name, value in model.signatures.items()}
    version = str(found.version.value)
    return {
        "model_spec": {"name": found.name, "signature_name": "", "version": version},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _predict(service: Service, spec: ModelSpec) -> Response:
    size, is_wanted = request.content_length or 0, request.environ[IS_WANTED]
    with service.admission.request(size):
        with service.turns.take(
            size, is_wanted
        ):  # At worst, a byte of JSON takes a pixel's memory.
            body = rest_json.parse(request.get_data(cache=False))
            name = body.get("signature_name") or DEFAULT_SIGNATURE
            model, _ = service.find(spec)
            images = rest_json.read_input(body, next(iter(model.signature(name).inputs), ""))
            layout = rest_json.as_rows if "instances" in body else rest_json.as_columns
            # Only the images are kept while the request waits.
            del body
            request.input_stream.close()
        outputs = service.predict(model, name, images, is_wanted)
        with service.turns.take(10 * sum(values.size for values in outputs.values()), is_wanted):
            return jsonify(layout(outputs))  # A number takes ten pixels' memory on its way to text.
