"""The commands that say what to label, and what to fix."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument

from shelfsight.cli.arguments import (
    AsJson,
    Data,
    Name,
    Report,
    SkipInvalid,
    Work,
    option,
    show,
    with_flags,
)
from shelfsight.storage.workdir import DEFAULT_WORKDIR, Workdir

app = typer.Typer()


@app.command()
def label(
    photos: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    out: Annotated[Path, option("A new folder for the labelled copies.", file_okay=False)],
    pick: Annotated[int | None, option("Only so many, which are most worth it.", min=1)] = None,
    to: Annotated[Literal["voc", "coco", "yolo", "label-studio"], option("The format.")] = "voc",
    name: Name = None,
    workdir: Work = DEFAULT_WORKDIR,
    as_json: AsJson = False,
) -> None:
    """Write photos with the served model's boxes, for a person to correct."""
    from shelfsight.cli.tables import print_labelling
    from shelfsight.pipeline.label import label_photos

    show(label_photos(photos, out, pick, to, Workdir(workdir), name), as_json, print_labelling)


@app.command()
@with_flags(["encoder_weights"])
def audit(
    data: Data,
    report: Report = None,
    name: Name = None,
    workdir: Work = DEFAULT_WORKDIR,
    skip_invalid: SkipInvalid = False,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Rank the labels that are probably wrong."""
    from shelfsight.cli.tables import print_audit
    from shelfsight.pipeline.audit import audit_labels

    weights = Path(flags["encoder_weights"]) if flags["encoder_weights"] else None
    result = audit_labels(data, Workdir(workdir), name, report, skip_invalid, weights)
    show(result, as_json, print_audit)
