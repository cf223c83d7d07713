"""The Flask application."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Flask, Request, Response, abort, render_template, request, url_for
from werkzeug.exceptions import HTTPException

from shelfsight.data.drawing import CROWD, data_uri
from shelfsight.data.images import ImageError, ImageTooLarge, open_preview, pixel_count
from shelfsight.serving.access import Access
from shelfsight.serving.admission import Admission, Overloaded
from shelfsight.serving.client import Client, ServerBusy, ServerDown, ServerTimeout, UnknownModel
from shelfsight.serving.http_server import IS_WANTED
from shelfsight.serving.image_source import decoding_turn
from shelfsight.serving.limits import MAX_UPLOAD_BYTES, MEGABYTE
from shelfsight.serving.monitor import HEALTH_PATH, METRICS_PATH, Monitor, note
from shelfsight.serving.turns import CallerLeft, IsWanted, Turns
from shelfsight.serving.web.audience import Audience
from shelfsight.serving.web.pages import CLOSED, History, history_pages, send_report
from shelfsight.serving.web.sign_in import sign_in_pages
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import ShelfsightError

PREVIEW_SIDE = 1280  # Twice that for a shelf, which people zoom into.
ASKING_AT_ONCE = 8  # Each holds a converted copy, which may be far larger than the upload.
TOO_LARGE = f"The file is larger than {MAX_UPLOAD_BYTES // MEGABYTE} MB."
HTTP_STATUS = {  # The first that matches counts.
    ImageTooLarge: 413,
    ImageError: 400,
    CallerLeft: 400,
    Overloaded: 429,
    ServerBusy: 429,
    ServerDown: 503,
    ServerTimeout: 504,
    ShelfsightError: 502,
}

PAGE_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'"


class InMemoryRequest(Request):
    """Werkzeug would put a large upload into a temporary file."""

    def _get_file_stream(self, *_: Any, **__: Any) -> io.BytesIO:
        return io.BytesIO()


def create_app(
    client: Callable[[], Client],
    workdir: Workdir,
    audience: Audience,
    access: Access,
    monitor: Monitor,
    history: Callable[[], History] | None = None,
    forget_client: Callable[[], None] = lambda: None,
) -> Flask:
    app, admission, turns = Flask(__name__), Admission(), Turns(ASKING_AT_ONCE)
    app.request_class = InMemoryRequest
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES + MEGABYTE  # With the form around it.

    def report_path(version: int) -> Path:
        folder = workdir.model_dir(client().name) / str(version)
        return ModelVersion(folder.absolute()).report_file

    if access.key:
        app.register_blueprint(sign_in_pages(access))
    app.before_request(lambda: note(call=request.endpoint or "other"))
    app.add_url_rule(HEALTH_PATH, "health", lambda: {"status": "ok"})
    app.add_url_rule(METRICS_PATH, "metrics", monitor.metrics)

    @app.get("/")
    def page() -> str:
        return render_template("index.html", max_bytes=MAX_UPLOAD_BYTES, megabyte=MEGABYTE)

    @app.post("/api/detect")
    def detect() -> dict[str, Any]:
        with admission.request(request.content_length or 0):
            file_name, content = _uploaded_image()
            pixels, is_wanted = _pixel_count(content), request.environ[IS_WANTED]
            with admission.image(pixels), turns.take(pixels, is_wanted):
                return answer_about(file_name, content, is_wanted)

    def answer_about(file_name: str, content: bytes, is_wanted: IsWanted) -> dict[str, Any]:
        try:
            [prediction] = client().detect([content], _threshold(), is_wanted=is_wanted)
        except UnknownModel:  # The server may have been started again, with another model.
            forget_client()
            [prediction] = client().detect([content], _threshold(), is_wanted=is_wanted)
        note(model=prediction.model, version=prediction.version, images=1)
        answer = prediction.to_json(file_name)
        if request.values.get("preview") == "1":
            shown = sum(d.score >= prediction.score_threshold for d in prediction.detections)
            answer["preview"] = _preview(content, PREVIEW_SIDE * (1 + (shown > CROWD)), is_wanted)
            version = prediction.version
            has_report = audience.includes(request) and report_path(version).is_file()
            answer["report"] = url_for("report", version=version) if has_report else None
        return answer

    @app.get("/report/<int:version>")
    def report(version: int) -> Response:
        if not audience.includes(request):
            abort(403, CLOSED)
        if version >= 2**63 or not report_path(version).is_file():
            abort(404, "The work folder has no report for this version.")
        return send_report(report_path(version))

    if history:
        app.register_blueprint(history_pages(history, workdir, audience))
    app.context_processor(lambda: {"may_browse": history and audience.includes(request)})
    app.after_request(_add_safety_headers)
    for kind in HTTP_STATUS:
        app.register_error_handler(kind, _expected_error)
    app.register_error_handler(HTTPException, _http_error)
    return app


def _uploaded_image() -> tuple[str, bytes]:
    if "image" not in request.files:
        abort(400, "Send the photo as a file in the multipart field 'image'.")
    upload = request.files["image"]
    with upload.stream:
        content = upload.read()
    if len(content) > MAX_UPLOAD_BYTES:
        abort(413)
    return upload.filename or "", content


def _pixel_count(content: bytes) -> int:
    try:
        return pixel_count(io.BytesIO(content))
    except ImageError as error:
        raise type(error)(f"The file {error}") from None


def _threshold() -> float | None:
    if not request.values.get("threshold"):
        return None
    threshold = request.values.get("threshold", type=float)
    if threshold is None or not 0 <= threshold <= 1:
        abort(400, "The threshold must be a number from 0 to 1, such as 0.5.")
    return threshold


def _preview(content: bytes, side: int, is_wanted: IsWanted) -> str:
    """The photo as the model saw it. Browsers differ on orientation, and can't show HEIC."""
    with decoding_turn(content, is_wanted):
        return data_uri(open_preview(content, side).image)


def _add_safety_headers(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", PAGE_POLICY)
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


def _expected_error(error: Exception) -> tuple[Any, int]:
    status = next(code for kind, code in HTTP_STATUS.items() if isinstance(error, kind))
    return _refusal(f"{error}." if isinstance(error, ImageError) else str(error), status)


def _http_error(error: HTTPException) -> tuple[Any, int]:
    return _refusal(TOO_LARGE if error.code == 413 else str(error.description), error.code or 500)


def _refusal(message: str, status: int) -> tuple[Any, int]:
    """A page for a browser that has followed a link, and JSON for any program."""
    if "text/html" in request.headers.get("Accept", "") and not request.path.startswith("/api/"):
        return render_template("error.html", message=message), status
    return {"error": message}, status
