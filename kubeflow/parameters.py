"""The run parameters of KFP's form, from and to the options of `shelfsight run`."""

import re
from pathlib import Path
from typing import Any

from shelfsight.components.gate import DEFAULT_MIN_MAP
from shelfsight.pipeline.config import FILE_OPTIONS, RunConfig, load_config
from shelfsight.pipeline.config_file import read_config_file
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.options import TrainingOptions

FIELDS: dict[str, Any] = {
    "name": "",
    "model": TrainingOptions().model,
    "steps": 0,
    "batch_size": TrainingOptions().batch_size,
    "workers": TrainingOptions().workers,
    "min_map": DEFAULT_MIN_MAP,
}
DEFAULTS: dict[str, Any] = {"data": "photos", **FIELDS, "options": {}}

_CREDENTIAL = re.compile(r"^[^=]*(password|secret|token|connection_string)|://[^/]*:[^/]*@", re.I)


def given_parameters(config_file: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """The parameters that the flags and the file set. They are checked as far as that can be done
    without the storage."""
    options = (read_config_file(config_file) if config_file else {}) | flags
    parameters = {"data": options.pop("data")} if "data" in flags else {}
    checkable = {key: value for key, value in options.items() if key not in FILE_OPTIONS}
    config = load_config(Path(), Path(), None, checkable)
    _refuse_credentials(config)
    typed = vars(config) | vars(config.training)
    parameters |= {key: typed[key] for key in FIELDS if key in options}
    others = {key: value for key, value in options.items() if key not in FIELDS}
    return parameters | ({"options": others} if others else {})


def run_flags(fields: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """What a filled-in form means. It has no empty value, so 0 steps and no name stand for one."""
    flags = {key.replace("-", "_"): value for key, value in options.items() if value is not None}
    if twice := sorted(flags.keys() & fields.keys()):
        raise InputError(f"{twice[0]} has a field of its own in the form. Take it out of options.")
    flags |= {key: v.strip() if isinstance(v, str) else v for key, v in fields.items()}
    return {key: value for key, value in flags.items() if value or key not in ("name", "steps")}


def _refuse_credentials(config: RunConfig) -> None:
    if arg := next(filter(_CREDENTIAL.search, config.beam_args), None):
        raise InputError(
            f"beam_args: {arg.partition('=')[0]} would put a credential into the package and the "
            "steps' logs. Grant the access to the pods' service account instead."
        )
