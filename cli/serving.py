"""The commands that serve a model and ask it."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument

from shelfsight.cli.arguments import (
    AnyWork,
    AsJson,
    Name,
    Work,
    option,
    show,
)
from shelfsight.storage.paths import place
from shelfsight.storage.workdir import DEFAULT_WORKDIR, Workdir

SERVER = "localhost:8500"
LOOPBACK = "127.0.0.1"

app = typer.Typer()


class Readers(str, Enum):
    local = "local"
    everyone = "everyone"
    nobody = "nobody"


Server = Annotated[str, option("The model server's gRPC address. With TLS: grpcs://HOST:PORT.")]
Host = Annotated[str, option("The address to listen on.")]
Port = Annotated[int, option("The port to listen on.", min=0, max=65535)]
Certificate = Annotated[Path | None, option("A PEM certificate chain, for TLS.", dir_okay=False)]
PrivateKey = Annotated[Path | None, option("Its private key.", dir_okay=False)]
AccessLog = Annotated[bool, option("Print a line of JSON for each request.")]


@app.command()
def serve(
    workdir: AnyWork = DEFAULT_WORKDIR,
    host: Host = LOOPBACK,
    port: Annotated[int, option("The gRPC port.", min=0, max=65535)] = 8500,
    rest_port: Annotated[int, option("The REST port.", min=0, max=65535)] = 8501,
    tls_cert: Certificate = None,
    tls_key: PrivateKey = None,
    access_log: AccessLog = True,
) -> None:
    """Serve every model of the work folder over TF Serving's protocol."""
    from shelfsight.serving.access import Access
    from shelfsight.serving.server import serve_models

    access = Access.from_options(tls_cert, tls_key)
    serve_models(Workdir(place(workdir)), host, port, rest_port, access, access_log)


@app.command()
def predict(
    images: Annotated[list[Path], Argument(metavar="IMAGE_OR_DIR...")],
    name: Name = None,
    server: Server = SERVER,
    threshold: Annotated[
        float | None, option("The lowest score shown. Default: the model's own.", min=0, max=1)
    ] = None,
    draw: Annotated[Path | None, option("A folder for drawn copies.", file_okay=False)] = None,
    csv: Annotated[Path | None, option("A file for the counts.", dir_okay=False)] = None,
    model: Annotated[
        Path | None, option("Use no server, but this work folder, model's folder or version.")
    ] = None,
    workdir: Work = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Say what is in some photos."""
    from shelfsight.serving import counts_file
    from shelfsight.serving.predict import (
        UnreadableImages,
        asking_model,
        asking_server,
        counts_of,
        predict_files,
        print_predictions,
    )

    if csv:
        counts_file.require_replaceable(csv)
    ask = asking_model(model, name) if model else asking_server(server, name, Workdir(workdir))
    try:
        results, failure = predict_files(images, ask, threshold, draw), None
    except UnreadableImages as error:
        results, failure = error.results, error
    if csv:
        counts_file.write_counts(csv, {result["file"]: counts_of(result) for result in results})
    show(results, as_json, print_predictions)
    if failure:
        raise failure


@app.command()
def export(
    format: Annotated[Literal["onnx", "tflite"], option("The kind of file.")],
    output: Annotated[
        Path | None, option("Default: NAME.onnx or NAME.tflite.", dir_okay=False)
    ] = None,
    name: Name = None,
    version: Annotated[int | None, option("Default: the served version.")] = None,
    photo_size: Annotated[
        str | None, option("With tiles: WIDTHxHEIGHT of your photos. Default: as in training.")
    ] = None,
    workdir: Work = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Write the model as a file that runs with neither TensorFlow nor Shelfsight."""
    from shelfsight.pipeline.export import export_version, print_export

    result = export_version(Workdir(workdir), name, version, format, output, photo_size)
    show(result, as_json, print_export)


@app.command()
def web(
    name: Name = None,
    server: Server = SERVER,
    host: Host = LOOPBACK,
    port: Port = 8000,
    reports: Annotated[
        Readers, option("Who may open the reports, runs and products, which show photos.")
    ] = Readers.local,
    workdir: Work = DEFAULT_WORKDIR,
    tls_cert: Certificate = None,
    tls_key: PrivateKey = None,
    access_log: AccessLog = True,
) -> None:
    """Start the web app, which the mini program uses too."""
    from shelfsight.serving.access import Access
    from shelfsight.serving.web import serve_web

    def history() -> Any:
        from shelfsight.pipeline.history.browsing import Browser  # A light install has none.

        return Browser(Workdir(workdir))

    access = Access.from_options(tls_cert, tls_key)
    serve_web(
        server, name, Workdir(workdir), host, port, reports.value, history, access, access_log
    )
