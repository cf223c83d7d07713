"""The read-only pages of the runs and the products. Like the reports, they show photos."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from flask import Blueprint, Response, abort, render_template, request, send_file

from shelfsight.data.names import UNKNOWN
from shelfsight.serving.web.audience import Audience
from shelfsight.storage.catalog import Catalog, picture_file
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.support.phrases import duration

CLOSED = "This page shows photos, so it is closed to you. See `web --reports`."
PRODUCTS_PER_PAGE = 200
REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; img-src data:; font-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)


class History(Protocol):
    """ML Metadata lies in a layer above, so the command line hands it in."""

    def runs(self) -> list[Any]: ...
    def run(self, run_id: str) -> Any: ...
    def lineage(self, name: str, version: int) -> Any: ...
    def compare(self, first: str, second: str) -> Any: ...
    def class_pictures(self, name: str, version: int) -> dict[str, str]: ...


def send_report(file: Path) -> Response:
    response = send_file(file)
    response.headers["Content-Security-Policy"] = REPORT_POLICY
    return response


def history_pages(
    history: Callable[[], History], workdir: Workdir, audience: Audience
) -> Blueprint:
    pages = Blueprint("pages", __name__)
    pages.add_app_template_filter(duration)
    pages.add_app_template_filter(lambda x: "–" if x is None else f"{x:.3f}", "score")

    @pages.before_request
    def admit() -> None:
        if not audience.includes(request):
            abort(403, CLOSED)

    @pages.errorhandler(InputError)
    def not_found(error: InputError) -> tuple[str, int]:
        return render_template("error.html", message=str(error)), 404

    @pages.errorhandler(ModuleNotFoundError)
    def not_installed(error: Exception) -> tuple[str, int]:
        return render_template(
            "error.html", message="The runs need Shelfsight's full install."
        ), 501

    @pages.get("/runs")
    def runs() -> str:
        served = {name: workdir.served_version(name) for name in workdir.names()}
        return render_template("runs.html", runs=history().runs()[::-1], served=served)

    @pages.get("/runs/<run_id>")
    def run(run_id: str) -> str:
        record = history().run(run_id)
        lineage = record.model_version and history().lineage(record.name, record.model_version)
        return render_template("run.html", run=record, lineage=lineage)

    @pages.get("/runs/<run_id>/report")
    def run_report(run_id: str) -> Response:
        if not (file := history().run(run_id).report) or not Path(file).is_file():
            abort(404, "This run has no report.")
        return send_report(Path(file))

    @pages.get("/compare")
    def compare() -> str:
        if len(chosen := request.args.getlist("run")) != 2:
            abort(400, "Tick exactly two runs to compare.")
        return render_template("compare.html", differences=history().compare(*sorted(chosen)))

    @pages.get("/products")
    def products() -> str:
        names = workdir.names()
        name = workdir.choose_name(request.args.get("model") or next(iter(names), None))
        if not (version := workdir.served(name)):
            abort(404, f"No version of {name} is served.")
        number, crops = int(version.folder.name), {}
        with suppress(ShelfsightError, ModuleNotFoundError):  # The names need no history.
            crops = history().class_pictures(name, number)
        search = request.args.get("search", "")
        found = sorted(
            (c for c in version.classes() if search.casefold() in c.casefold()), key=str.casefold
        )
        found = [product for product in found if product != UNKNOWN or product in crops]
        return render_template(
            "products.html",
            models=names,
            model=name,
            version=number,
            search=search,
            total=len(found),
            products=found[:PRODUCTS_PER_PAGE],
            crops=crops,
            catalog=Catalog.of(version).products,
        )

    @pages.get("/products/<model>/<string(length=64):sha256>.jpg")
    def picture(model: str, sha256: str) -> Response:
        file = picture_file(workdir.catalog_dir(model), sha256)
        if model not in workdir.names() or not file.is_file():
            abort(404, "The catalogue has no such picture.")
        return send_file(file.absolute())

    return pages
