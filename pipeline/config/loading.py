"""A run's configuration, from flags and a YAML file, checked before anything runs."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.pipeline.config.file import read_config_file
from shelfsight.pipeline.config.names import default_name
from shelfsight.pipeline.config.options import FILE_OPTIONS, OPTIONS, RunOptions, flag_of
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.storage.mirror import on_disk
from shelfsight.storage.paths import in_bucket, place
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.config import inherited_options
from shelfsight.trainer_module.options import AUTO, TrainingOptions

AnyPath = str | PathLike[str]


def load_config(
    data: AnyPath | Sequence[AnyPath],
    workdir: Path,
    config_file: Path | None,
    flags: dict[str, Any],
) -> RunConfig:
    """Flags win over the file, and the file over the settings of a model that is fine-tuned.

    Raises an InputError that names the option and where it was set.
    """
    from shelfsight.data.reading.sources import require_source  # Pillow would slow the start.

    options = (read_config_file(config_file) if config_file else {}) | flags

    def label(field: str) -> str:
        return f"{field} in {config_file}" if config_file and field not in flags else flag_of(field)

    for field in options:
        if field not in OPTIONS:
            raise InputError(f"{label(field)} is not an option.{_hint(field)}")
    named = [place(Path(one)) for one in ([data] if isinstance(data, str | PathLike) else data)]
    first, *more = map(on_disk, named)
    for source in (first, *more):
        require_source(source)
    store = Workdir(place(workdir).absolute())
    name = str(options.setdefault("name", default_name(first)))
    for field in FILE_OPTIONS:
        if field in options:
            base = config_file.parent if config_file and field not in flags else Path()
            options[field] = _locate(field, str(options[field]), base, store, name, label(field))
    if "fine_tune_from" in options:
        if options.get("model") == AUTO:  # As Kubeflow's form says.
            del options["model"]
        options = inherited_options(options["fine_tune_from"]) | options

    def group(kind: type[BaseModel]) -> dict[str, Any]:
        return {field: options[field] for field in kind.model_fields if field in options}

    with naming_the_option(label):
        return RunConfig(
            data=first.resolve(),
            data_url=str(named[0]) if in_bucket(named[0]) and not more else None,
            more_data=tuple(source.resolve() for source in more),
            workdir=store,
            training=TrainingOptions(**group(TrainingOptions)),
            gate=GateOptions(**group(GateOptions)),
            **group(RunOptions),
        )


@contextmanager
def naming_the_option(label: Callable[[str], str] = flag_of) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] != "value_error":
            problem = f"{problem.removeprefix('Input ')}, not {first['input']!r}"
        where = f"{label(str(first['loc'][0]))}: " if first["loc"] else ""
        raise InputError(where + problem) from error


def _hint(field: str) -> str:
    if field in ("data", "workdir"):
        return " Give it on the command line."
    if (switch := field.removeprefix("no_")) in OPTIONS:
        return f" Write `{switch}: false`."
    close = difflib.get_close_matches(field.lower(), OPTIONS, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _locate(field: str, value: str, base: Path, workdir: Workdir, name: str, label: str) -> Path:
    """The file or folder that an option names, by path or by version number."""
    if not value:
        raise InputError(f"{label} is empty.")
    if field == "fine_tune_from" and value.isdecimal():
        folder = workdir.find_version(name, int(value))
        if folder is None:
            raise InputError(f"{label}: {name} has no version {value} in {workdir.root}.")
        return folder
    path = (base / place(value).expanduser()).absolute()
    if field == "catalog":  # Only the start of a run reads it.
        path = on_disk(path)
    if field == "catalog" and not path.is_dir():
        raise InputError(f"{label}: {path} is not a folder.")
    if field not in ("fine_tune_from", "catalog") and not path.is_file():
        raise InputError(f"{label}: {path} is not a file.")
    if not path.exists():
        raise InputError(f"{label}: {path} does not exist.")
    return path
