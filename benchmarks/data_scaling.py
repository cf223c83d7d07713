"""Time and peak memory of `check` and of the pipeline's data steps, as the data grows.

python benchmarks/data_scaling.py [--small 1000 10000] [--photos 200]

Targets: `check` starts in under a second and reads 500 small images a second. ExampleGen and
Transform take time in proportion to the images, and memory that does not grow with them.
The steps are those of `shelfsight run`, so the ImageNet weights must be at hand or downloadable.
"""

import argparse
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from shelfsight.data.sample import write_sample

COMMAND = Path(sys.executable).with_name("shelfsight")
PHOTO_SIZE = (4032, 3024)
STEPS = ["VocExampleGen", "SchemaGen", "StatisticsGen", "ExampleValidator", "AnomalyGate"]
STEPS += ["Transform"]
SHOWN = ("check", "VocExampleGen", "StatisticsGen", "Transform")


def small_images(scenes):
    photos = sorted(scenes.glob("JPEGImages/*"))
    return [(p.read_bytes(), (scenes / f"Annotations/{p.stem}.xml").read_bytes()) for p in photos]


def phone_photos(scenes):
    """Enlarged scenes with a sensor's noise, for files of a real size. One in five is sideways."""
    noise = np.random.default_rng(0).integers(-9, 10, (*PHOTO_SIZE[::-1], 1), np.int16)
    for number, (content, labels) in enumerate(small_images(scenes)[:5]):
        pixels = np.asarray(Image.open(io.BytesIO(content)).resize(PHOTO_SIZE)) + noise
        photo, exif = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), Image.Exif()
        if number == 0:
            photo, exif[0x0112] = photo.transpose(Image.Transpose.ROTATE_90), 6
        photo.save(file := io.BytesIO(), "JPEG", quality=90, exif=exif)
        yield file.getvalue(), labels  # The reader scales the boxes.


def write_folder(folder, sources, count):
    """Pixels are reused, but each file has bytes of its own, so that each must be decoded."""
    folder.mkdir(parents=True)
    for number in range(count):
        content, labels = sources[number % len(sources)]
        comment = b"\xff\xfe\x00\x0a" + b"%08d" % number
        (folder / f"{number}.jpg").write_bytes(content[:-2] + comment + content[-2:])
        (folder / f"{number}.xml").write_bytes(labels)
    return folder


def peak_megabytes(who):
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(data):
    """{step: [seconds, peak MB of the process so far]}. Runs in a process of its own."""
    start = time.perf_counter()
    subprocess.run([COMMAND, "check", data, "--json"], stdout=subprocess.DEVNULL, check=True)
    results = {"check": [time.perf_counter() - start, peak_megabytes(resource.RUSAGE_CHILDREN)]}

    from shelfsight.pipeline.config.loading import load_config
    from shelfsight.pipeline.launching import compile_pipeline, inside_workdir
    from shelfsight.pipeline.plan import plan_run
    from shelfsight.support.logs import log_to

    @contextmanager
    def timed(step):
        start = time.perf_counter()
        yield
        results[step] = [time.perf_counter() - start, peak_megabytes(resource.RUSAGE_SELF)]

    config = load_config(data, data.with_name("work"), None, {})
    config.workdir.create()
    plan = plan_run(config)
    plan.write_inputs()
    with log_to(config.log), inside_workdir(config):
        from shelfsight.pipeline.dag import training_pipeline
        from shelfsight.pipeline.local.beam_dag import run_on_beam

        pipeline = compile_pipeline(training_pipeline(plan))
        nodes = [node for node in pipeline.nodes if node.pipeline_node.node_info.id in STEPS]
        pipeline.ClearField("nodes")
        pipeline.nodes.extend(nodes)
        run_on_beam(pipeline, timed)
    return results


def print_rows(label, sources, count):
    with tempfile.TemporaryDirectory() as scratch:
        data = write_folder(Path(scratch, "data"), sources, count)
        megabytes = sum(path.stat().st_size for path in data.iterdir()) / 2**20
        # Through a shell, since Linux hands a process's peak memory on to its direct children.
        child = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, __file__, "--measure", data]
        results = json.loads(subprocess.check_output(child))
    for step in SHOWN:
        seconds, peak = results[step]
        cells = f"{count:,} {label}, {megabytes:,.0f} MB", step, f"{seconds:.1f}"
        print("|", " | ".join(cells), f"| {count / seconds:,.0f} | {peak:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--photos", type=int, nargs="*", default=[200])
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.measure)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(scenes := Path(scratch, "scenes"), 100, seed=0)
        tiny = write_folder(Path(scratch, "tiny"), small_images(scenes), 1)
        start = time.perf_counter()
        subprocess.run([COMMAND, "check", tiny], stdout=subprocess.DEVNULL, check=True)
        print(f"`check` on one image: {time.perf_counter() - start:.2f} s\n")
        print("| Data | Step | Seconds | Images/s | Peak MB so far |\n|---|---|--:|--:|--:|")
        for count in options.small:
            print_rows("images of 512x384", small_images(scenes), count)
        for count in options.photos:
            print_rows("photos of 12 megapixels", list(phone_photos(scenes)), count)


if __name__ == "__main__":
    main()
