"""Our speed beside that of the detectors that a user would pick instead, in one run.

    python benchmarks/against_peers.py WORKDIR PHOTO --others DINO TILED --shelf SHELF \
        --peers PEERS_PYTHON speed.py

WORKDIR is that of a finished run of ssd_mobile, DINO of ssd_dino with the recognizer, and TILED of
ssd_mobile on tiles. `speed.py PHOTO` must print the figures of YOLO11n as JSON.
Ours include what theirs leave out: gRPC, suppression of real boxes, loading and augmentation.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from serving_setup import argument_parser, median_ms, predict, served_folder, serving
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import shelfsight
from shelfsight.serving.runtime.model import LoadedModel
from shelfsight.storage.locating import locate
from shelfsight.trainer_module.launch.job import Job
from shelfsight.trainer_module.launch.processes import local_workers
from shelfsight.trainer_module.models import imagenet
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.run import run_job


class Row(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float
    unit: str = "ms"

    @property
    def speed_ratio(self) -> float:
        return self.theirs / self.ours if self.unit == "ms" else self.ours / self.theirs


def answer_ms(version: Path, runs: int, *photos: bytes) -> list[float]:
    with serving(version) as server, server.connect() as channel:
        return [median_ms(lambda p=photo: predict(channel, p), runs) for photo in photos]


def training_rate(workdir: Path, folder: Path, options: TrainingOptions) -> float:
    """Trains on the work folder's records as the Trainer does, and exports to `folder/model`."""
    job = Job.model_validate_json(max(workdir.rglob("job.json")).read_bytes())
    changes = {name: folder / name.removesuffix("_dir") for name in vars(job) if "_dir" in name}
    changes |= {"options": options, "steps": options.steps, "directory": workdir.absolute()}
    job = job.model_copy(update=changes | {"weights_file": imagenet.fetch(options.model)})
    run_job(job, local_workers)
    events = EventAccumulator(str(job.log_dir)).Reload().Tensors("images_per_second")
    # The first stretch holds the building of the graph.
    rates = [np.frombuffer(event.tensor_proto.tensor_content, np.float32) for event in events[1:]]
    return float(np.median(rates))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--peers", nargs=2, required=True, metavar=("PYTHON", "SCRIPT"))
    parser.add_argument("--others", nargs=2, type=Path, required=True, metavar=("DINO", "TILED"))
    parser.add_argument("--shelf", type=Path, required=True, help="a photo of 7 megapixels")
    parser.add_argument("--rounds", type=int, default=3, help="a shared machine's speed varies")
    arguments = parser.parse_args()
    rounds = [one_round(arguments) for _ in range(arguments.rounds)]
    print("| Work | Ours | Beside | Theirs | Our speed ÷ theirs, in each round |")
    print("|---|---|---|---|---|")
    for rows in zip(*rounds, strict=True):
        ours, theirs = np.median([(row.ours, row.theirs) for row in rows], axis=0)
        work, peer, unit = rows[0].work, rows[0].peer, rows[0].unit
        ratios = ", ".join(f"{row.speed_ratio:.2f}" for row in rows)
        print(f"| {work} | {ours:.3g} {unit} | {peer} | {theirs:.3g} {unit} | {ratios} |")


def one_round(arguments: argparse.Namespace) -> list[Row]:
    def peers(script: str | Path, *more: object) -> dict:
        command = [arguments.peers[0], script, *map(str, more)]
        return json.loads(subprocess.check_output(command).splitlines()[-1])

    photo, shelf = arguments.photo.read_bytes(), arguments.shelf.read_bytes()
    mobile, dino, tiled = served_folder(arguments), *(locate(x).files for x in arguments.others)
    [small_ms] = answer_ms(mobile, 200, photo)
    model = shelfsight.load(mobile)
    api_ms = median_ms(lambda: model.detect(photo), 200)
    detectors = peers(arguments.peers[1], arguments.photo)
    with tempfile.TemporaryDirectory() as scratch:
        options = TrainingOptions(model="ssd_mobile", steps=60)
        rate = training_rate(arguments.workdir, Path(scratch), options)
    [tiled_ms] = answer_ms(tiled.folder, 5, shelf)
    tiling = tiled.settings()["tiling"]
    more = peers(
        Path(__file__).with_name("peers.py"), arguments.shelf, tiling["side"], tiling["overlap"]
    )
    loaded, crop = LoadedModel(dino.folder), np.zeros((224, 224, 3), np.uint8)
    dino_ms = median_ms(lambda: loaded.candidates(photo), 15)
    crop_ms = median_ms(lambda: loaded.chain.encoder.features(crop), 15)

    yolo, ms = detectors["yolo11n_320"], "jpeg_to_boxes_ms"
    onnx = "YOLO11n in ONNX Runtime", yolo["onnxruntime_jpeg_to_scores_ms"]
    return [
        Row("`ssd_mobile` over gRPC", small_ms, *onnx),
        Row("", small_ms, "YOLO11n in PyTorch", yolo[ms]),
        Row("`ssd_mobile` by the Python API", api_ms, *onnx),
        Row("Naming a crop", crop_ms, "SigLIP in PyTorch", more["siglip"]),
        Row("`ssd_dino`, JPEG to candidates", dino_ms, "DINOv2 in PyTorch", more["dinov2"]),
        Row("Tiles over gRPC", tiled_ms, "SAHI, with our overlap", more["sahi_same_overlap"]),
        Row("", tiled_ms, "SAHI, with its own", more["sahi"]),
        Row("Training `ssd_mobile`", rate, "YOLO11n", yolo["train_images_per_s"], "images/s"),
    ]


if __name__ == "__main__":
    main()
