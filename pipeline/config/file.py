"""Reads a YAML file of options."""

from pathlib import Path
from typing import Any

import yaml

from shelfsight.pipeline.config.options import OPTIONS, flag_of
from shelfsight.support.errors import InputError

MAX_BYTES = 100_000
_BY_FLAG = {flag_of(option): option for option in OPTIONS}
NULL = "tag:yaml.org,2002:null"


def read_config_file(path: Path) -> dict[str, Any]:
    """Options by field name, with values as the text that was typed, like those of flags.

    YAML's own typing would read `name: no` as false and `steps: 0100` as 64.
    """
    document = _parse(path)
    if document is None or document.tag == NULL:
        return {}
    if not isinstance(document, yaml.MappingNode):
        raise InputError(f"{path} must hold lines of the form `option: value`.")
    options: dict[str, Any] = {}
    for key, value in document.value:
        field = _text(key, path).replace("-", "_")
        field = _BY_FLAG.get(f"--{field.replace('_', '-')}", field)
        if field in options:
            raise InputError(f"{path}, line {key.start_mark.line + 1}: {key.value} is set twice.")
        if isinstance(value, yaml.SequenceNode):
            options[field] = [_text(item, path) for item in value.value]
        else:
            options[field] = None if value.tag == NULL else _text(value, path)
    return {field: value for field, value in options.items() if value is not None}


def _parse(path: Path) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"--config {path} is larger than {MAX_BYTES:,} bytes.")
        # Text copied from a web page has no-break spaces, which look like the space YAML wants.
        return yaml.compose(content.replace(":\u00a0".encode(), b": "), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"--config {path}: {error.strerror}") from error
    except RecursionError:
        raise InputError(f"{path}: options are not nested. Write `option: value`.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _text(node: yaml.Node, path: Path) -> str:
    if not isinstance(node, yaml.ScalarNode):
        line = node.start_mark.line + 1
        raise InputError(f"{path}, line {line}: options are not nested. Write `option: value`.")
    return node.value.strip()
