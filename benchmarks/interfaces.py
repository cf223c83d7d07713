"""The time of one photo through each interface: `interfaces.py WORKDIR PHOTO [PHOTO...]`."""

import base64
import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import requests
from PIL import Image
from serving_setup import argument_parser, median_ms, served_folder, serving, web_app

import shelfsight
from shelfsight.serving.client import Client
from shelfsight.storage.version import ModelVersion
from shelfsight.trainer_module.export.portable.files import write_files

COMMAND = Path(sys.executable).with_name("shelfsight")


def timed(work: Callable[[], object]) -> str:
    """The median of about two seconds' worth of calls, or one slow call."""
    if (ms := median_ms(work, 1, warmups=0)) < 2000:
        ms = median_ms(work, max(3, round(2000 / ms)), warmups=0)
    return f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:.1f} s"


def exported(version: Path, kind: str, folder: Path) -> Callable[[bytes], object] | None:
    """With the steps of docs/export.md around the file."""
    files = ModelVersion(version)
    if kind == "tflite" and files.settings().get("model") == "faster_rcnn":
        return None
    detect = write_files(files, kind, folder / f"model.{kind}", None, {}).load()
    return lambda photo: detect(Image.open(io.BytesIO(photo)).convert("RGB"))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("more", type=Path, nargs="*", help="further photos")
    arguments = parser.parse_args()
    version, http = served_folder(arguments), requests.Session()
    with (
        serving(version) as server,
        web_app(server) as (web, _),
        tempfile.TemporaryDirectory() as scratch,
    ):

        def rest(photo: bytes) -> None:
            body = {"instances": [{"b64": base64.b64encode(photo).decode()}]}
            http.post(f"{server.url}/v1/models/model:predict", json=body).json()["predictions"]

        ways = {
            "Python": shelfsight.load(version).detect,
            "gRPC": Client(server.address, "model").detect,
            "REST": rest,
            "Web API": lambda photo: http.post(f"{web}/api/detect", files={"image": photo}).json()[
                "detections"
            ],
            "ONNX": exported(version, "onnx", Path(scratch)),
            "TFLite": exported(version, "tflite", Path(scratch)),
        }
        print("| Photo | Found |", " | ".join(ways), "| `predict --model` |")
        for file in (arguments.photo, *arguments.more):
            photo = file.read_bytes()
            found = ways["Python"](photo)
            cold = partial(
                subprocess.run,
                [COMMAND, "predict", file, "--model", version],
                check=True,
                capture_output=True,
            )
            cells = [timed(partial(way, photo)) if way else "" for way in ways.values()]
            print(
                f"| {found.width}×{found.height} | {len(found.detections)} |",
                " | ".join([*cells, timed(cold)]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
