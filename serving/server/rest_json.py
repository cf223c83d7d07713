"""Tensors and signatures in the JSON of TF Serving's REST API."""

import base64
import json
import string
from typing import Any

import numpy as np
from tensorflow.core.framework.types_pb2 import DataType

from shelfsight.serving.limits import MAX_IMAGES_PER_REQUEST
from shelfsight.serving.server.refusal import invalid

_EXAMPLE = '{"instances": [{"b64": "THE FILE IN BASE64"}]}'
MAX_VALUES = 16 * MAX_IMAGES_PER_REQUEST


def parse(content: bytes) -> dict[str, Any]:
    if content.startswith(b"\x1f\x8b"):
        raise invalid("The body is compressed with gzip. Send it plain: a photo does not shrink.")
    if content.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        raise invalid(f"The body is an image file. Wrap it in JSON, as {_EXAMPLE}.")
    if content.startswith(b"--"):
        raise invalid(f"The body is a form. Send JSON, as {_EXAMPLE}, or use the web app's API.")
    # A value of two bytes takes 70 once it is parsed. Base64 holds none of these characters.
    if sum(map(content.count, b",[{")) > MAX_VALUES:
        raise invalid(
            f"The body holds too many values. A request takes {MAX_IMAGES_PER_REQUEST} images at "
            'most, each a JPEG or PNG file as {"b64": ...} under "instances".'
        )
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise invalid(f"The body is not JSON: {error}") from None
    if not isinstance(body, dict) or ("instances" in body) == ("inputs" in body):
        raise invalid("The body must be a JSON object with either 'instances' or 'inputs'.")
    signature_name = body.get("signature_name", "")
    if not isinstance(signature_name, str) or not signature_name.isprintable():
        raise invalid("'signature_name' must be a string.")
    return body


def read_input(body: dict[str, Any], name: str) -> list[bytes]:
    """The values of the one input, from rows or a column, with its name or without."""
    values = body.get("instances", body.get("inputs"))
    if "inputs" in body and isinstance(values, dict):
        values = values.get(name)
    if not isinstance(values, list) or not values:
        raise invalid(f'{name} must be a list of one or more {{"b64": ...}} objects.')
    if "instances" in body and all(isinstance(v, dict) and set(v) == {name} for v in values):
        values = [value[name] for value in values]
    return [_read_bytes(value, name) for value in values]


def _read_bytes(value: Any, name: str) -> bytes:
    if isinstance(value, str):  # JSON's text can't hold an image file.
        raise invalid(f"A value of {name} is a bare string. Send base64 as {_EXAMPLE}.")
    if not (isinstance(value, dict) and set(value) == {"b64"} and isinstance(value["b64"], str)):
        raise invalid(
            f'Each value of {name} must be a JPEG or PNG file as {{"b64": ...}}, not pixels, and '
            "there is no other input."
        )
    if value["b64"].startswith("data:"):
        raise invalid(
            f"A value of {name} is a data URL. Remove its prefix, from data: to the comma."
        )
    try:
        # Line breaks and padding are optional.
        text = value["b64"].encode("ascii").translate(None, string.whitespace.encode())
        return base64.b64decode(text + b"=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError:
        raise invalid(f"A value of {name} is not valid base64.") from None


def as_columns(outputs: dict[str, np.ndarray]) -> dict[str, Any]:
    return {"outputs": {name: _as_lists(values) for name, values in outputs.items()}}


def as_rows(outputs: dict[str, np.ndarray]) -> dict[str, Any]:
    rows = zip(*map(_as_lists, outputs.values()), strict=True)
    return {"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]}


def _as_lists(values: np.ndarray) -> list[Any]:
    if values.dtype == object:  # No output's name ends in _bytes, so all strings are text.
        values = np.frompyfunc(bytes.decode, 1, 1)(values)
    return values.tolist()


def describe(signature: Any) -> dict[str, Any]:
    """A SignatureDef with its default values spelled out, as TF Serving prints it."""
    return {
        "inputs": {name: _describe_tensor(info) for name, info in signature.inputs.items()},
        "outputs": {name: _describe_tensor(info) for name, info in signature.outputs.items()},
        "method_name": signature.method_name,
        "defaults": {},
    }


def _describe_tensor(info: Any) -> dict[str, Any]:
    shape = {
        "dim": [{"size": str(dim.size), "name": dim.name} for dim in info.tensor_shape.dim],
        "unknown_rank": info.tensor_shape.unknown_rank,
    }
    return {"dtype": DataType.Name(info.dtype), "tensor_shape": shape, "name": info.name}
