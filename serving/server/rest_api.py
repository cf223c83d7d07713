"""TF Serving's REST routes, and ours for health, the list of models and metrics."""

import re
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, jsonify, request
from grpc import StatusCode
from tensorflow_serving.apis.model_pb2 import ModelSpec
from werkzeug.exceptions import HTTPException

from shelfsight.serving.access import NEEDS_KEY, Access
from shelfsight.serving.http_server import IS_WANTED
from shelfsight.serving.limits import MAX_REQUEST_BYTES, MEGABYTE
from shelfsight.serving.monitor import HEALTH_PATH, LIST_MODELS, METRICS_PATH, Monitor, note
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


def create_rest_app(service: Service, access: Access, monitor: Monitor) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    actions: dict[tuple[str, str], tuple[str, Callable[[Service, ModelSpec], Any]]] = {
        ("GET", ""): ("GetModelStatus", _status),
        ("GET", "/metadata"): ("GetModelMetadata", _metadata),
        ("POST", ":predict"): ("Predict", _predict),
    }

    @app.before_request
    def answer() -> Any:
        """Takes the place of Flask's routing, since here a wrong route is a 400."""
        page = request.path if request.method in ("GET", "HEAD") else None
        if page == HEALTH_PATH:
            is_ready = service.repository.names()
            return {"status": "ok"} if is_ready else ({"status": "no model is loaded"}, 503)
        if not access.admits(request.headers):
            return {"error": NEEDS_KEY}, 401
        if page == METRICS_PATH:
            return monitor.metrics()
        if page in ("/v1/models", "/v1/models/"):
            note(call=LIST_MODELS)
            return _models(service)
        route = ROUTE.fullmatch(request.path)
        if not route or (request.method, route["action"]) not in actions:
            raise invalid(f"Malformed request: {request.method} {request.path}")
        spec = ModelSpec(name=route["name"], version_label=route["label"])
        if route["version"]:
            spec.version.value = int(route["version"])
        call, action = actions[request.method, route["action"]]
        note(call=call)
        return action(service, spec)

    for kind in EXPECTED_ERRORS:
        app.register_error_handler(kind, _refused)
    app.register_error_handler(HTTPException, _failed)
    return app


def _refused(error: Exception) -> tuple[dict[str, str], int]:
    return {"error": str(error)}, HTTP_STATUS.get(status_code(error), 500)


def _failed(error: HTTPException) -> tuple[dict[str, Any], int]:
    return {"error": error.description}, error.code or 500


def _models(service: Service) -> dict[str, Any]:
    found = {name: service.repository.on_offer(name) for name in service.repository.names()}
    return {"models": [{"name": n, "version": v[0], "versions": v} for n, v in found.items() if v]}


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
        # Not within a turn: the previous version may have to be loaded.
        model, found = service.find(spec)
        # At worst, a byte of JSON takes a pixel's memory.
        with service.turns.take(size, is_wanted):
            body = rest_json.parse(request.get_data(cache=False))
            name = body.get("signature_name") or DEFAULT_SIGNATURE
            images = rest_json.read_input(body, next(iter(model.signature(name).inputs), ""))
            layout = rest_json.as_rows if "instances" in body else rest_json.as_columns
            # Only the images are kept while the request waits.
            del body
            request.input_stream.close()
        found.signature_name = name
        outputs = service.predict(model, found, images, is_wanted)
        with service.turns.take(10 * sum(values.size for values in outputs.values()), is_wanted):
            return jsonify(layout(outputs))  # A number takes ten pixels' memory on its way to text.
