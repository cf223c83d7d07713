"""Accuracy, time and memory of `shelfsight run`, with the defaults unless options follow.

python benchmarks/accuracy.py DATA [--seeds 0 1] [--train-images 60] [--keep DIR] [RUN OPTIONS]

Each pushed model is also asked over gRPC, and its answers are scored by pycocotools.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shelfsight.data.annotation import Dataset, Detection
from shelfsight.data.reading import read_dataset

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scoring_support import coco_reference

SHELFSIGHT = Path(sys.executable).with_name("shelfsight")


def with_fewer_training_images(data: Path, count: int, copy: Path) -> Path:
    """For a folder with each XML file beside its image. The choice is the same every time."""
    shutil.copytree(data, copy, dirs_exist_ok=True)
    files = sorted(image.file for image in read_dataset(copy).images if image.split == "train")
    for file in random.Random(0).sample(files, len(files) - count):
        (copy / file).unlink()
        (copy / file).with_suffix(".xml").unlink()
    return copy


def timed_run(*arguments: str | Path) -> tuple[dict, float, float]:
    """The run's JSON, its seconds, and the peak of its processes' summed memory in GB."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        run = psutil.Popen([SHELFSIGHT, "run", *arguments, "--json"], stdout=output)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children(True)]))
            time.sleep(0.5)
        if run.returncode:
            sys.exit(run.returncode)
        output.seek(0)
        return json.load(output), time.perf_counter() - started, peak / 1e9


def seconds_of_steps(workdir: Path) -> float:
    """Without the first step, which may build the graph, and without scoring and checkpoints."""
    [file] = workdir.rglob("job.json")
    batch_size = json.loads(file.read_bytes())["options"]["batch_size"]
    events = (
        EventAccumulator(str(file.parent), {"tensors": 0}).Reload().Tensors("images_per_second")
    )
    rates = [np.frombuffer(event.tensor_proto.tensor_content, np.float32)[0] for event in events]
    return float(np.sum(np.diff([event.step for event in events]) * batch_size / rates[1:]))


def map_over_grpc(dataset: Dataset, workdir: Path) -> float:
    images = {str(dataset.root / i.file): i for i in dataset.images if i.split == "eval"}
    serve = [SHELFSIGHT, "serve", "--workdir", workdir, "--port", "0", "--rest-port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(m[1] for x in server.stderr if (m := re.search(r"gRPC on (\S+),", x)))
            options = ["--server", address, "--workdir", workdir, "--threshold", "0", "--json"]
            answers = json.loads(
                subprocess.check_output([SHELFSIGHT, "predict", *images, *options])
            )
        finally:
            server.terminate()
    scenes = {
        answer["file"]: (
            images[answer["file"]].objects,
            [Detection(**found) for found in answer["detections"]],
        )
        for answer in answers
    }
    return coco_reference(scenes)["map"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", nargs="+", default=["0", "1"])
    parser.add_argument("--train-images", type=int, help="train on only this many")
    parser.add_argument("--keep", type=Path, help="a new folder in which the work folders stay")
    arguments, run_options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = arguments.keep or Path(scratch), arguments.data.resolve()
        if arguments.train_images:
            data = with_fewer_training_images(data, arguments.train_images, folder / "subset")
        print(
            "| Seed | map50 | map | pycocotools | Minutes | Not steps, s | Not Trainer, s ", end=""
        )
        print("| Again, s | GB |")
        for seed in arguments.seeds:
            workdir = folder / f"seed{seed}"
            command = [data, "--workdir", workdir, "--seed", seed, *run_options]
            result, seconds, gigabytes = timed_run(*command)
            _, again, _ = timed_run(*command)
            metrics, training = result["metrics"], result["components"]["Trainer"]["seconds"]
            print(
                f"| {seed} | {metrics['map50']:.3f} | {metrics['map']:.4f} "
                f"| {map_over_grpc(read_dataset(data), workdir):.4f} | {seconds / 60:.1f} "
                f"| {seconds - seconds_of_steps(workdir):.0f} "
                f"| {seconds - training:.0f} | {again:.0f} | {gigabytes:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
