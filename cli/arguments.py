"""The arguments that several commands take, and the flags that follow from a run's options."""

import inspect
import json
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from typer import Argument, Option

from shelfsight.pipeline.config.options import OPTIONS, flag_of
from shelfsight.storage.mirror import on_disk
from shelfsight.storage.paths import in_bucket, place
from shelfsight.support.errors import InputError

Result = TypeVar("Result")


def option(text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, **settings)


def _on_disk(workdir: Path) -> Path:
    if in_bucket(place(workdir)):
        raise InputError(
            "--workdir: only runs, lineage, promote, catalog, rollback, prune and serve take a URL."
            " To push to a bucket, use `run --publish URL`."
        )
    return workdir


_DATA_HELP = "Labelled photos: a folder, zip, data.yaml, COCO file or URL. Several are joined."
NamedData = Annotated[list[Path], Argument(help=_DATA_HELP)]
Data = Annotated[
    list[Path], Argument(help=_DATA_HELP, callback=lambda paths: [*map(on_disk, paths)])
]
Work = Annotated[
    Path, option("The folder that holds all that is stored.", file_okay=False, callback=_on_disk)
]
AnyWork = Annotated[Path, option("The work folder, or its URL in a bucket.", file_okay=False)]
Name = Annotated[str | None, option("The model. Default: the only one there is.")]
AsJson = Annotated[bool, option("Print one JSON value.", "--json")]
SkipInvalid = Annotated[bool, option(str(OPTIONS["skip_invalid"].description), "--skip-invalid")]
Report = Annotated[Path | None, option("Also write an HTML page.", dir_okay=False)]
Config = Annotated[Path | None, option("A YAML file of options. Flags win over it.")]


def with_flags(options: Iterable[str]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command a flag for each of these options, in place of its `**flags`."""

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *map(_flag, options)])
        return command

    return decorate


def _flag(name: str) -> inspect.Parameter:
    field = OPTIONS[name]
    kinds = {field.annotation, *get_args(field.annotation)}
    kind: Any = next((kind for kind in (bool, str, int, float) if kind in kinds), str)
    metavar = None if kind is bool else f"<{kind.__name__}>"
    if get_origin(field.annotation) is tuple:
        kind = list[kind]
    names = [] if kind is bool else [flag_of(name)]
    annotation = Annotated[kind | None, option(str(field.description), *names, metavar=metavar)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that were typed, so that the others don't override a config file."""
    return {name: value for name, value in flags.items() if value not in (None, [])}


def show(result: Result, as_json: bool, print_text: Callable[[Result], None]) -> None:
    if as_json:
        print(json.dumps(result, default=_plain))
    else:
        print_text(result)


def _plain(record: Any) -> Any:
    """Not Pydantic's own JSON for all: a path may hold bytes that are no text."""
    if is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in fields(record)}
    return record.model_dump(mode="json")
