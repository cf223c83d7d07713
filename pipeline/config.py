"""A run's configuration, from flags and a YAML file, checked before anything runs."""

import difflib
import secrets
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from shelfsight.components.gate import DEFAULT_MIN_MAP, DEFAULT_TOLERANCE
from shelfsight.pipeline.beam_args import check_beam_args
from shelfsight.pipeline.config_file import read_config_file
from shelfsight.pipeline.names import SAFE_NAME, default_name
from shelfsight.storage.paths import place
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.options import TrainingOptions

RUN_OPTIONS = ("name", "min_map", "tolerance", "skip_invalid", "beam_args")
FILE_OPTIONS = ("weights", "fine_tune_from")
OPTIONS = (*RUN_OPTIONS, *TrainingOptions.model_fields)


def new_run_id() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


class RunConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data: Path
    data_url: str | None = None  # Set if `data` is a copy that Beam's workers can't see.
    workdir: Workdir
    run_id: str = Field(default_factory=new_run_id)

    name: str
    min_map: float = Field(DEFAULT_MIN_MAP, ge=0, le=1)
    tolerance: float = Field(DEFAULT_TOLERANCE, ge=0, le=1)
    skip_invalid: bool = False
    beam_args: tuple[str, ...] = ()
    training: TrainingOptions = Field(default_factory=TrainingOptions)

    @property
    def run_dir(self) -> Path:
        return self.workdir.runs_dir(self.name) / self.run_id

    @property
    def log(self) -> Path:
        return self.run_dir / "run.log"

    @field_validator("workdir")
    @classmethod
    def _keep_url(cls, workdir: Workdir) -> Workdir:
        return Workdir(place(workdir.root))

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not SAFE_NAME.fullmatch(name):
            raise ValueError(
                "must be at most 63 Latin letters, digits, '-', '_' and '.', "
                f"with a letter or digit at both ends, not {name!r}"
            )
        return name

    @field_validator("beam_args", mode="before")
    @classmethod
    def _check_beam_args(cls, given: Any) -> Any:
        args = [given] if isinstance(given, str) else given
        check_beam_args(args)
        return args


def load_config(
    data: Path, workdir: Path, config_file: Path | None, flags: dict[str, Any]
) -> RunConfig:
    """Flags win over the file. Raises an InputError that names the option and where it was set."""
    options = (read_config_file(config_file) if config_file else {}) | flags

    def label(field: str) -> str:
        if config_file and field not in flags:
            return f"{field} in {config_file}"
        return "--beam-arg" if field == "beam_args" else f"--{field.replace('_', '-')}"

    for field in options:
        if field not in OPTIONS:
            raise InputError(f"{label(field)} is not an option.{_hint(field)}")
    if not Path(data).is_dir():
        raise InputError(f"{data} is not a folder.")
    store = Workdir(place(workdir).absolute())
    name = str(options.setdefault("name", default_name(Path(data))))
    for field in FILE_OPTIONS:
        if field in options:
            base = config_file.parent if config_file and field not in flags else Path()
            options[field] = _locate(field, str(options[field]), base, store, name, label(field))

    own = {field: options.pop(field) for field in RUN_OPTIONS if field in options}
    try:
        training = TrainingOptions(**options)
        return RunConfig(data=Path(data).resolve(), workdir=store, training=training, **own)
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
    if field == "weights" and not path.is_file():
        raise InputError(f"{label}: {path} is not a file.")
    if not path.exists():
        raise InputError(f"{label}: {path} does not exist.")
    return path
