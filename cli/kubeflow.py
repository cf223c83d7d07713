"""The commands for Kubeflow Pipelines."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

from shelfsight.cli.arguments import (
    AsJson,
    Config,
    given,
    option,
    show,
    with_flags,
)
from shelfsight.kubeflow.form import DATA_HELP, FIELDS
from shelfsight.pipeline.config.options import OPTIONS

app = typer.Typer(help="Run the pipeline on Kubeflow Pipelines.", rich_markup_mode=None)

VolumeData = Annotated[str | None, option(DATA_HELP)]


@app.command("compile")
@with_flags(FIELDS)
def compile_for_kubeflow(
    image: Annotated[str, option("The image of kubeflow/Dockerfile, as the cluster pulls it.")],
    output: Annotated[Path, option("The package.", dir_okay=False)] = Path("shelfsight.yaml"),
    volume: Annotated[str | None, option("The volume claim. Default: shelfsight.")] = None,
    mount: Annotated[str | None, option("Where pods see it. Default: /mnt/shelfsight.")] = None,
    bucket: Annotated[str | None, option("In place of a volume: as gs://bucket/folder.")] = None,
    metadata_secret: Annotated[
        str | None, option("A Secret with MySQL's url and password. Default: SQLite.")
    ] = None,
    s3_endpoint: Annotated[str | None, option("The S3 server. Default: Amazon's.")] = None,
    s3_secret: Annotated[
        str | None, option("A Secret with its accesskey and secretkey. Default: the pod's login.")
    ] = None,
    publish: Annotated[str | None, option(str(OPTIONS["publish"].description))] = None,
    cpu: Annotated[float | None, option("Cores to request for each training pod.")] = None,
    memory: Annotated[str | None, option("Memory to request for each, as 8Gi.")] = None,
    gpus: Annotated[int | None, option("NVIDIA GPUs for each.")] = None,
    data: VolumeData = None,
    config: Config = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Write a package to upload. The options of `run` are the defaults of its form."""
    from shelfsight.kubeflow.package import compile_package

    storage = {
        "volume": volume,
        "mount": mount,
        "bucket": bucket,
        "metadata_secret": metadata_secret,
        "s3_endpoint": s3_endpoint,
        "s3_secret": s3_secret,
    }
    cluster = {"image": image, **storage, "cpu": cpu, "memory": memory, "gpus": gpus}
    compile_package(output, config, given(flags | cluster | {"data": data, "publish": publish}))
    show({"package": str(output)}, as_json, lambda _: print(f"Wrote {output}"))


@app.command()
@with_flags(FIELDS)
def submit(
    host: Annotated[str, option("As http://localhost:8080.", envvar="KF_PIPELINES_ENDPOINT")],
    package: Annotated[Path | None, Argument(help="A file that `compile` wrote.")] = None,
    image: Annotated[str | None, option("In place of a package: compile one for it.")] = None,
    namespace: Annotated[str | None, option("Yours, in a multi-user Kubeflow.")] = None,
    experiment: Annotated[str, option("The experiment that gets the run.")] = "shelfsight",
    data: VolumeData = None,
    config: Config = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Upload a package and start a run. Options that are left out keep the package's values."""
    from shelfsight.kubeflow.submit import submit_run

    form = given(flags | {"data": data})
    run = submit_run(package, image, host, namespace, experiment, config, form)
    show(run, as_json, lambda _: print(f"Started {run['url']}"))
