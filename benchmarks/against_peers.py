"""Our speed beside that of the detectors that a user would pick instead, in one run.

    python benchmarks/against_peers.py WORKDIR PHOTO --peers PEERS_PYTHON speed.py

WORKDIR is that of a finished default run. `speed.py PHOTO` must print the peers' figures as JSON.
Ours include what theirs leave out: gRPC, suppression of real boxes, loading and augmentation.
"""

import argparse
import io
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from serving_setup import argument_parser, predict, served_folder, serving
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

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


def median_ms(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(2 + runs):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[2:])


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


def twelve_megapixels(photo: bytes) -> bytes:
    """With a sensor's noise, which is what makes a phone's files large."""
    pixels = np.asarray(Image.open(io.BytesIO(photo)).convert("RGB").resize((4000, 3000)))
    noise = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1))
    file = io.BytesIO()
    Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=92)
    return file.getvalue()


def decode_at_an_eighth(jpeg: bytes) -> None:
    image = Image.open(io.BytesIO(jpeg))
    image.draft("RGB", (image.width // 8, image.height // 8))
    image.load()


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--peers", nargs=2, required=True, metavar=("PYTHON", "SCRIPT"))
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
    workdir, photo = arguments.workdir, arguments.photo.read_bytes()
    large = twelve_megapixels(photo)
    with tempfile.TemporaryDirectory() as scratch:
        vgg = TrainingOptions(model="ssd_vgg_300", steps=10, batch_size=2)
        vgg_rate = training_rate(workdir, Path(scratch, "vgg"), vgg)
        [vgg_ms] = answer_ms(Path(scratch, "vgg/model"), 15, photo)
        peers = json.loads(subprocess.check_output([*arguments.peers, arguments.photo]))
        small_ms, large_ms = answer_ms(served_folder(arguments), 100, photo, large)
        decode_ms = median_ms(lambda: decode_at_an_eighth(large), 30)
        rate = training_rate(
            workdir, Path(scratch, "mobile"), TrainingOptions(model="ssd_mobile", steps=40)
        )

    yolo, lite = peers["yolo11n_320"], peers["torchvision_ssdlite320"]
    ssd, ms, rate_key = peers["torchvision_ssd300_vgg16"], "jpeg_to_boxes_ms", "train_images_per_s"
    onnx_ms, allowed_ms = yolo["onnxruntime_jpeg_to_scores_ms"], 1.5 * decode_ms + small_ms
    twelve = f"12 megapixels, {len(large) / 1e6:.1f} MB"
    return [
        Row("`ssd_mobile`, JPEG to boxes", small_ms, "YOLO11n", yolo[ms]),
        Row("", small_ms, "YOLO11n in ONNX Runtime", onnx_ms),
        Row("", small_ms, "SSDlite", lite[ms]),
        Row("`ssd_vgg_300`, JPEG to boxes", vgg_ms, "torchvision", ssd[ms]),
        Row(twelve, large_ms, "1.5 × its bare decode, and a small photo", allowed_ms),
        Row("`ssd_mobile`, training", rate, "YOLO11n", yolo[rate_key], "images/s"),
        Row("", rate, "SSDlite", lite[rate_key], "images/s"),
        Row("`ssd_vgg_300`, training", vgg_rate, "torchvision", ssd[rate_key], "images/s"),
    ]


if __name__ == "__main__":
    main()
