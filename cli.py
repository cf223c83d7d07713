"""The command line. A command imports what it needs when it runs, so that --help is instant."""

import json
import os
import sys
import warnings
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from shelfsight import __version__
from shelfsight.storage.paths import in_bucket, place
from shelfsight.storage.workdir import Workdir
from shelfsight.support.environment import set_tensorflow_defaults
from shelfsight.support.errors import REFUSED_BY_GATE, InputError, ShelfsightError

WORKDIR = Path("shelfsight-runs")
SERVER = "localhost:8500"
LOOPBACK = "127.0.0.1"

app = typer.Typer(
    help=f"Shelfsight {__version__}: from labelled photos to an object detector in production.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
kubeflow = typer.Typer(help="Run the pipeline on Kubeflow Pipelines.", rich_markup_mode=None)
app.add_typer(kubeflow, name="kubeflow")


def option(text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, **settings)


def on_disk(workdir: Path) -> Path:
    if in_bucket(place(workdir)):
        raise InputError("--workdir: only runs, lineage, rollback and prune take a bucket's URL.")
    return workdir


def anywhere(workdir: Path) -> Workdir:
    warnings.filterwarnings("ignore", module=r"google\.")  # Its clients warn of Python 3.10's age.
    return Workdir(place(workdir))


class SplitChoice(str, Enum):
    eval = "eval"
    train = "train"
    all = "all"


Data = Annotated[Path, Argument(help="A folder of photos with Pascal VOC labels.")]
Work = Annotated[
    Path, option("The folder that holds all that is stored.", file_okay=False, callback=on_disk)
]
AnyWork = Annotated[Path, option("The work folder, or its URL in a bucket.", file_okay=False)]
Name = Annotated[str | None, option("The model. Default: the only one there is.")]
AsJson = Annotated[bool, option("Print one JSON value.", "--json")]
SkipInvalid = Annotated[bool, option("Go on without files that have errors.", "--skip-invalid")]
Server = Annotated[str, option("The model server's gRPC address.")]
Host = Annotated[str, option("The address to listen on.")]
Port = Annotated[int, option("The port to listen on.", min=0, max=65535)]
Config = Annotated[Path | None, option("A YAML file of options. Flags win over it.")]
Model = Annotated[str | None, option("ssd_mobile (default) or ssd_vgg_300.")]
Steps = Annotated[int | None, option("Training steps. Default: follows the data's size.")]
BatchSize = Annotated[int | None, option("Images per step, over all workers. Default: 8.")]
Workers = Annotated[int | None, option("Training processes. Default: 1.")]
MinMap = Annotated[float | None, option("The lowest map50 that is pushed. Default: 0.4.")]
VolumeData = Annotated[
    str | None, option("A folder of the volume or bucket, or a URL. Default: photos.")
]
NewName = Annotated[str | None, option("The model's name. Default: the folder's.")]
Pods = Annotated[int | None, option("Training pods. Default: 1.")]


def show(result: Any, as_json: bool, print_text: Callable[[Any], None]) -> None:
    if as_json:
        print(json.dumps(result))
    else:
        print_text(result)


def given(context: typer.Context, *left_out: str) -> dict[str, Any]:
    """The options that were typed, so that the others don't override a config file."""
    return {k: v for k, v in context.params.items() if v is not None and k not in left_out}


@app.command()
def run(
    context: typer.Context,
    data: Data,
    name: NewName = None,
    workdir: Work = WORKDIR,
    config: Config = None,
    model: Model = None,
    steps: Steps = None,
    batch_size: BatchSize = None,
    workers: Workers = None,
    min_map: MinMap = None,
    tolerance: Annotated[
        float | None, option("How far map50 may fall below the served model's. Default: 0.02.")
    ] = None,
    skip_invalid: Annotated[
        bool | None, option("Go on without files that have errors.", "--skip-invalid")
    ] = None,
    weights: Annotated[Path | None, option("ImageNet weights, in place of the hub's.")] = None,
    fine_tune_from: Annotated[
        str | None, option("A version number, a pushed version's folder or a checkpoint.")
    ] = None,
    input_size: Annotated[int | None, option("Side of the network's input. Default: 320.")] = None,
    resize_method: Annotated[
        str | None, option("bilinear (default), bicubic, lanczos3, area or nearest.")
    ] = None,
    optimizer: Annotated[
        str | None,
        option("muon (default), adamw, adam, sgd, momentum, rmsprop, adagrad, adadelta or ftrl."),
    ] = None,
    learning_rate: Annotated[float | None, option("The rate after warm-up.")] = None,
    schedule: Annotated[
        str | None, option("cosine (default), fixed, exponential, polynomial or steps.")
    ] = None,
    warmup_steps: Annotated[int | None, option("Steps until the full rate.")] = None,
    end_learning_rate: Annotated[float | None, option("The rate at the last step.")] = None,
    weight_decay: Annotated[float | None, option("The pull towards the starting weights.")] = None,
    flip: Annotated[bool | None, option("Mirror training images.")] = None,
    color: Annotated[bool | None, option("Distort their colours.")] = None,
    zoom_out: Annotated[bool | None, option("Shrink them.")] = None,
    crop: Annotated[bool | None, option("Crop them.")] = None,
    mosaic: Annotated[bool | None, option("Join four of them into one.")] = None,
    seed: Annotated[int | None, option("The same seed gives the same model.")] = None,
    checkpoint_seconds: Annotated[float | None, option("Time between checkpoints.")] = None,
    beam_args: Annotated[
        list[str] | None, option("An Apache Beam option; may be repeated.", "--beam-arg")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Convert, validate, train, score, and push the model if it is good enough."""
    from shelfsight.pipeline.config import load_config
    from shelfsight.pipeline.console import print_result
    from shelfsight.pipeline.local import run_pipeline

    flags = given(context, "data", "workdir", "config", "as_json", "beam_args")
    if beam_args:
        flags["beam_args"] = beam_args
    result = run_pipeline(load_config(data, workdir, config, flags))
    show(result, as_json, print_result)
    if not result["blessed"]:
        raise typer.Exit(REFUSED_BY_GATE)


@app.command()
def check(
    data: Data,
    report: Annotated[Path | None, option("Also write an HTML page.", dir_okay=False)] = None,
    input_size: Annotated[int, option("The input size that the page assumes.", min=1)] = 320,
    as_json: AsJson = False,
) -> None:
    """Read a folder as `run` would, and say what it holds and what is wrong."""
    from shelfsight.data.check import check_folder, print_findings

    findings = check_folder(data, report, input_size)
    show(findings, as_json, print_findings)
    if any(problem["severity"] == "error" for problem in findings["problems"]):
        raise typer.Exit(InputError.exit_status)


@app.command()
def convert(
    data: Data,
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False)],
    skip_invalid: SkipInvalid = False,
    as_json: AsJson = False,
) -> None:
    """Write only the TFRecords and the class list."""
    from shelfsight.components.convert import convert_folder, print_conversion

    show(convert_folder(data, folder, skip_invalid), as_json, print_conversion)


@app.command()
def sample(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False)],
    images: Annotated[int, option("How many scenes.", min=1, max=100_000)] = 240,
    seed: Annotated[int, option("The same seed gives the same scenes.", min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Write a VOC folder of generated scenes with eight product classes."""
    from shelfsight.data.sample import write_sample

    write_sample(folder, images, seed)
    written = {"folder": str(folder), "images": images}
    show(written, as_json, lambda _: print(f"Wrote {images} generated images to {folder}"))


@app.command()
def evaluate(
    data: Data,
    split: Annotated[SplitChoice, option("The images to score.")] = SplitChoice.eval,
    name: Name = None,
    version: Annotated[int | None, option("Default: the served version.")] = None,
    workdir: Work = WORKDIR,
    skip_invalid: SkipInvalid = False,
    as_json: AsJson = False,
) -> None:
    """Score a pushed model on a labelled folder."""
    from shelfsight.pipeline.evaluate import evaluate_folder, print_evaluation

    result = evaluate_folder(data, Workdir(workdir), name, version, split.value, skip_invalid)
    show(result, as_json, print_evaluation)


@app.command()
def runs(name: Name = None, workdir: AnyWork = WORKDIR, as_json: AsJson = False) -> None:
    """List past runs."""
    from shelfsight.pipeline.console import print_runs
    from shelfsight.pipeline.history import list_runs

    show(list_runs(anywhere(workdir), name), as_json, print_runs)


@app.command()
def lineage(
    version: int, name: Name = None, workdir: AnyWork = WORKDIR, as_json: AsJson = False
) -> None:
    """Say where a version came from."""
    from shelfsight.pipeline.console import print_lineage
    from shelfsight.pipeline.lineage import read_lineage

    show(read_lineage(anywhere(workdir), name, version), as_json, print_lineage)


@app.command()
def rollback(
    to: Annotated[int | None, option("The version to serve. Default: the previous.")] = None,
    name: Name = None,
    workdir: AnyWork = WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Serve an earlier version, or bring a withdrawn one back."""
    from shelfsight.pipeline.console import print_rollback
    from shelfsight.storage.rollback import roll_back

    show(roll_back(anywhere(workdir), name, to), as_json, print_rollback)


@app.command()
def prune(
    name: Annotated[str | None, option("The model. Default: all.")] = None,
    workdir: AnyWork = WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Delete old runs' records and checkpoints. Models, reports and history stay."""
    from shelfsight.pipeline.console import print_pruned
    from shelfsight.pipeline.prune import prune_workdir

    show(prune_workdir(anywhere(workdir), name), as_json, print_pruned)


@app.command()
def serve(
    workdir: Work = WORKDIR,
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
    workdir: Work = WORKDIR,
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
    workdir: Work = WORKDIR,
) -> None:
    """Start the web app, which the mini program uses too."""
    from shelfsight.serving.web import serve_web

    serve_web(server, name, Workdir(workdir), host, port)


@kubeflow.command("compile")
def compile_for_kubeflow(
    context: typer.Context,
    image: Annotated[str, option("The image of kubeflow/Dockerfile, as the cluster pulls it.")],
    output: Annotated[Path, option("The package.", dir_okay=False)] = Path("shelfsight.yaml"),
    volume: Annotated[str | None, option("The volume claim. Default: shelfsight.")] = None,
    mount: Annotated[str | None, option("Where pods see it. Default: /mnt/shelfsight.")] = None,
    bucket: Annotated[str | None, option("In place of a volume: as gs://bucket/folder.")] = None,
    metadata_secret: Annotated[
        str | None, option("A Secret with MySQL's url and password. Default: SQLite.")
    ] = None,
    cpu: Annotated[float | None, option("Cores to request for each training pod.")] = None,
    memory: Annotated[str | None, option("Memory to request for each, as 8Gi.")] = None,
    gpus: Annotated[int | None, option("NVIDIA GPUs for each.")] = None,
    data: VolumeData = None,
    name: NewName = None,
    config: Config = None,
    model: Model = None,
    steps: Steps = None,
    batch_size: BatchSize = None,
    workers: Pods = None,
    min_map: MinMap = None,
    as_json: AsJson = False,
) -> None:
    """Write a package to upload. The options from --data on are the defaults of its form."""
    from shelfsight.kubeflow.package import compile_package

    compile_package(output, config, given(context, "output", "config", "as_json"))
    show({"package": str(output)}, as_json, lambda _: print(f"Wrote {output}"))


@kubeflow.command()
def submit(
    context: typer.Context,
    host: Annotated[str, option("As http://localhost:8080.", envvar="KF_PIPELINES_ENDPOINT")],
    package: Annotated[Path | None, Argument(help="A file that `compile` wrote.")] = None,
    image: Annotated[str | None, option("In place of a package: compile one for it.")] = None,
    namespace: Annotated[str | None, option("Yours, in a multi-user Kubeflow.")] = None,
    experiment: Annotated[str, option("The experiment that gets the run.")] = "shelfsight",
    data: VolumeData = None,
    name: NewName = None,
    config: Config = None,
    model: Model = None,
    steps: Steps = None,
    batch_size: BatchSize = None,
    workers: Pods = None,
    min_map: MinMap = None,
    as_json: AsJson = False,
) -> None:
    """Upload a package and start a run. Options that are left out keep the package's values."""
    from shelfsight.kubeflow.submit import submit_run

    own = ("host", "package", "image", "namespace", "experiment", "config", "as_json")
    run = submit_run(package, image, host, namespace, experiment, config, given(context, *own))
    show(run, as_json, lambda _: print(f"Started {run['url']}"))


def main(arguments: list[str] | None = None) -> None:
    # Google's client libraries would otherwise probe for a cloud metadata server.
    os.environ.setdefault("NO_GCE_CHECK", "true")
    set_tensorflow_defaults()
    try:
        sys.exit(app(arguments, prog_name="shelfsight", standalone_mode=False))
    except typer.TyperException as error:
        fail(error.format_message(), error.exit_code)
    except ShelfsightError as error:
        fail(str(error), error.exit_status)
    except OSError as error:
        fail(str(error), ShelfsightError.exit_status)


def fail(message: str, status: int) -> None:
    from shelfsight.support.terminal import err, printable

    err.print(f"Error: {printable(message)}")
    sys.exit(status)
