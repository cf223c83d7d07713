"""The run parameters of KFP's form, from and to the options of `shelfsight run`."""

import re
from pathlib import Path
from typing import Any

from shelfsight.kubeflow.form import FIELDS
from shelfsight.pipeline.config.file import read_config_file
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.config.options import FILE_OPTIONS, OPTIONS
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.support.errors import InputError

# The form has no empty value, so "" and 0 stand for an option that has no default.
FIELD_DEFAULTS = {name: OPTIONS[name].default or kind() for name, kind in FIELDS.items()}
DEFAULTS: dict[str, Any] = {"data": "photos", **FIELD_DEFAULTS, "options": {}}

_CREDENTIAL = re.compile(r"^[^=]*(password|secret|token|connection_string)|://[^/]*:[^/]*@", re.I)


def given_parameters(config_file: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """The parameters that the flags and the file set. They are checked as far as that can be done
    without the storage."""
    options = (read_config_file(config_file) if config_file else {}) | flags
    parameters = {"data": options.pop("data")} if "data" in flags else {}
    checkable = {key: value for key, value in options.items() if key not in FILE_OPTIONS}
    config = load_config(Path(), Path(), None, checkable)
    _refuse_credentials(config)
    typed = config.recorded_options() | {k: options[k] for k in FILE_OPTIONS if k in options}
    parameters |= {key: typed[key] for key in FIELDS if key in options}
    others = {key: value for key, value in options.items() if key not in FIELDS}
    return parameters | ({"options": others} if others else {})


def run_flags(fields: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """What a filled-in form means."""
    flags = {key.replace("-", "_"): value for key, value in options.items() if value is not None}
    if twice := sorted(flags.keys() & fields.keys()):
        raise InputError(f"{twice[0]} has a field of its own in the form. Take it out of options.")
    flags |= {key: v.strip() if isinstance(v, str) else v for key, v in fields.items()}
    unset = [key for key, default in FIELD_DEFAULTS.items() if not (default or flags.get(key))]
    return {key: value for key, value in flags.items() if key not in unset}


def _refuse_credentials(config: RunConfig) -> None:
    if arg := next(filter(_CREDENTIAL.search, config.beam_args), None):
        raise InputError(
            f"beam_args: {arg.partition('=')[0]} would put a credential into the package and the "
            "steps' logs. Grant the access to the pods' service account instead."
        )
