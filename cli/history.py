"""The commands about past runs and pushed versions."""

from typing import Annotated

import typer

from shelfsight.cli.arguments import (
    AnyWork,
    AsJson,
    Name,
    option,
    show,
)
from shelfsight.storage.paths import place
from shelfsight.storage.workdir import DEFAULT_WORKDIR, Workdir

app = typer.Typer()


@app.command()
def runs(name: Name = None, workdir: AnyWork = DEFAULT_WORKDIR, as_json: AsJson = False) -> None:
    """List past runs."""
    from shelfsight.cli.tables import print_runs
    from shelfsight.pipeline.history.runs import list_runs

    show(list_runs(Workdir(place(workdir)), name), as_json, print_runs)


@app.command()
def lineage(
    version: int, name: Name = None, workdir: AnyWork = DEFAULT_WORKDIR, as_json: AsJson = False
) -> None:
    """Say where a version came from."""
    from shelfsight.cli.tables import print_lineage
    from shelfsight.pipeline.history.lineage import read_lineage

    show(read_lineage(Workdir(place(workdir)), name, version), as_json, print_lineage)


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help="A run's id, or a version's number.")],
    b: str,
    name: Name = None,
    workdir: AnyWork = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Say what differs between two runs or versions."""
    from shelfsight.cli.tables import print_differences
    from shelfsight.pipeline.history.comparing import compare_runs

    show(compare_runs(Workdir(place(workdir)), name, a, b), as_json, print_differences)


@app.command()
def rollback(
    to: Annotated[int | None, option("The version to serve. Default: the previous.")] = None,
    name: Name = None,
    workdir: AnyWork = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Serve an earlier version, or bring a withdrawn one back."""
    from shelfsight.cli.tables import print_rollback
    from shelfsight.serving.runtime.check import check_in_fresh_process
    from shelfsight.storage.rollback import roll_back

    result = roll_back(Workdir(place(workdir)), name, to, check_in_fresh_process)
    show(result, as_json, print_rollback)


@app.command()
def publish(
    url: Annotated[
        str | None, typer.Argument(help="As s3://bucket/folder, or off. Default: as before.")
    ] = None,
    name: Name = None,
    workdir: AnyWork = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Copy the served versions to a bucket, now and after each push or rollback."""
    from shelfsight.storage.publishing import publish_to

    result = publish_to(Workdir(place(workdir)), name, url)
    text = "{name} is published at {url}" if result["url"] else "{name} is not published."
    show(result, as_json, lambda _: print(text.format(**result)))


@app.command()
def prune(
    name: Annotated[str | None, option("The model. Default: all.")] = None,
    workdir: AnyWork = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Delete old runs' records and checkpoints. Models, reports and history stay."""
    from shelfsight.cli.tables import print_pruned
    from shelfsight.pipeline.history.pruning import prune_workdir

    show(prune_workdir(Workdir(place(workdir)), name), as_json, print_pruned)
