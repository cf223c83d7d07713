"""The commands that serve a model and ask it."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from shelfsight.cli.arguments import (
    AsJson,
    Name,
    Work,
    option,
    show,
)
from shelfsight.storage.workdir import DEFAULT_WORKDIR, Workdir

SERVER = "localhost:8500"
LOOPBACK = "127.0.0.1"

app = typer.Typer()


class Readers(str, Enum):
    local = "local"
    everyone = "everyone"
    nobody = "nobody"


Server = Annotated[str, option("The model server's gRPC address.")]
Host = Annotated[str, option("The address to listen on.")]
Port = Annotated[int, option("The port to listen on.", min=0, max=65535)]


@app.command()
def serve(
    workdir: Work = DEFAULT_WORKDIR,
    host: Host = LOOPBACK,
    port: Annotated[int, option("The gRPC port.", min=0, max=65535)] = 8500,
    rest_port: Annotated[int, option("The REST port.", min=0, max=65535)] = 8501,
) -> None:
    """Serve every model of the work folder over TF Serving's protocol."""
    from shelfsight.serving.server import serve_models

    serve_models(Workdir(workdir), host, port, rest_port)


@app.command()
def predict(
    images: Annotated[list[Path], Argument(metavar="IMAGE_OR_DIR...")],
    name: Name = None,
    server: Server = SERVER,
    threshold: Annotated[
        float | None, option("The lowest score shown. Default: the model's own.", min=0, max=1)
    ] = None,
    draw: Annotated[Path | None, option("A folder for drawn copies.", file_okay=False)] = None,
    workdir: Work = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Ask a model server what is in some photos."""
    from shelfsight.serving.predict import UnreadableImages, predict_files, print_predictions

    try:
        results = predict_files(images, server, name, Workdir(workdir), threshold, draw)
    except UnreadableImages as error:
        show(error.results, as_json, print_predictions)
        raise
    show(results, as_json, print_predictions)


@app.command()
def web(
    name: Name = None,
    server: Server = SERVER,
    host: Host = LOOPBACK,
    port: Port = 8000,
    reports: Annotated[
        Readers, option("Who may open the reports, which show photos.")
    ] = Readers.local,
    workdir: Work = DEFAULT_WORKDIR,
) -> None:
    """Start the web app, which the mini program uses too."""
    from shelfsight.serving.web import serve_web

    serve_web(server, name, Workdir(workdir), host, port, reports.value)
