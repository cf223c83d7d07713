"""The commands about photos and labels."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument

from shelfsight.cli.arguments import (
    AsJson,
    Data,
    Report,
    SkipInvalid,
    given,
    option,
    show,
    with_flags,
)
from shelfsight.support.errors import NOT_TRAINABLE, InputError

app = typer.Typer()


@app.command()
@with_flags(("input_size", "tiles"))
def check(
    data: Data,
    report: Report = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Read a folder as `run` would, and say what it holds and what is wrong."""
    from shelfsight.data.check import check_folder, print_findings
    from shelfsight.pipeline.config.loading import naming_the_option
    from shelfsight.pipeline.scale import scale_of
    from shelfsight.trainer_module.options import TrainingOptions

    with naming_the_option():
        options = TrainingOptions(**given(flags))
    findings = check_folder(data, report, partial(scale_of, options))
    show(findings, as_json, print_findings)
    if findings.has_errors:
        raise typer.Exit(InputError.exit_status)
    if not findings.trainable:
        raise typer.Exit(NOT_TRAINABLE)


@app.command()
def convert(
    data: Data,
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False)],
    to: Annotated[Literal["tfrecord", "voc", "coco", "yolo"], option("The format.")] = "tfrecord",
    skip_invalid: SkipInvalid = False,
    as_json: AsJson = False,
) -> None:
    """Write the photos and their labels in another format."""
    from shelfsight.pipeline.convert import convert_folder, print_conversion

    show(convert_folder(data, folder, to, skip_invalid), as_json, print_conversion)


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
