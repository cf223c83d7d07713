"""Requests as people really send them."""

import base64
import gzip
import json

import pytest
import requests
from serving_support import photo

pytestmark = pytest.mark.xdist_group("protocol")

JPEG = photo("JPEG")
TEXT = base64.b64encode(JPEG).decode()


def rows(*values):
    wrapped = [{"b64": base64.b64encode(v).decode()} if type(v) is bytes else v for v in values]
    return json.dumps({"instances": wrapped}).encode()


@pytest.mark.parametrize(
    "body, cause",
    [
        (gzip.compress(rows(JPEG)), "compressed with gzip"),
        (JPEG, "The body is an image file"),
        (rows([[[0, 0, 0]]]), "JPEG or PNG file"),
        (rows(TEXT), "bare string"),
        (rows({"b64": f"data:image/jpeg;base64,{TEXT}"}), "Remove its prefix"),
        (rows(JPEG[:-40]), "The image is cut short"),
        (rows(JPEG, JPEG, b"<html>", JPEG), "Image 3 of 4 is neither a JPEG nor a PNG"),
    ],
    ids=range(7),
)
def test_the_refusal_names_the_cause(target, body, cause):
    answer = requests.post(f"{target.url}/v1/models/{target.name}:predict", body, timeout=60)
    assert answer.status_code == 400 and cause in answer.json()["error"]
