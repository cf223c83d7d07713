"""The commands about products: the catalogue, and `match`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

from shelfsight.cli.arguments import AnyWork, AsJson, Name, Work, given, option, show, with_flags
from shelfsight.cli.training import carry_out
from shelfsight.pipeline.config.options import OPTIONS
from shelfsight.storage.paths import place
from shelfsight.storage.workdir import DEFAULT_WORKDIR, Workdir

app = typer.Typer()
catalog = typer.Typer(help="Add or remove products with no boxes and no training.")

_FLAGS = ("min_map", "tolerance", "encoder_weights")


@catalog.command()
@with_flags(_FLAGS)
def add(
    product: str,
    images: Annotated[list[Path], Argument(help="Pack shots, or photos of this product alone.")],
    name: Name = None,
    workdir: AnyWork = DEFAULT_WORKDIR,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Serve a version that knows this product too, or knows it better."""
    from shelfsight.pipeline.catalog import plan_addition

    carry_out(plan_addition(Workdir(place(workdir)), name, product, images, given(flags)), as_json)


@catalog.command()
@with_flags(_FLAGS)
def remove(
    product: str,
    name: Name = None,
    workdir: AnyWork = DEFAULT_WORKDIR,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Serve a version without this product's pictures."""
    from shelfsight.pipeline.catalog import plan_removal

    carry_out(plan_removal(Workdir(place(workdir)), name, product, given(flags)), as_json)


@catalog.command("list")
def list_products(
    name: Name = None, workdir: AnyWork = DEFAULT_WORKDIR, as_json: AsJson = False
) -> None:
    """List the served version's catalogue."""
    from shelfsight.cli.tables import print_catalog
    from shelfsight.pipeline.catalog import list_catalog

    show(list_catalog(Workdir(place(workdir)), name), as_json, print_catalog)


@app.command()
def match(
    a: Path,
    b: Path,
    name: Name = None,
    workdir: Work = DEFAULT_WORKDIR,
    encoder_weights: Annotated[
        Path | None, option(str(OPTIONS["encoder_weights"].description))
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether two pictures show the same product."""
    from shelfsight.cli.tables import print_match
    from shelfsight.pipeline.match import match_pictures

    show(match_pictures((a, b), Workdir(workdir), name, encoder_weights), as_json, print_match)
