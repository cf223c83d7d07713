"""A whole run's time and memory at ten times the photos, boxes, classes and catalogue.

The scenes are generated, and training is cut to a fixed number of steps. Arguments choose cases by
the start of their titles.
"""

import copy
import io
import sys
import tempfile
from pathlib import Path

from accuracy import timed_run
from data_scaling import small_images, write_folder
from lxml import etree
from PIL import Image

from shelfsight.data.sample import write_sample

IMAGES, STEPS = 200, "40"
SHOWN = (
    "VocExampleGen",
    "StatisticsGen",
    "Transform",
    "Trainer",
    "Recognizer",
    "Evaluator",
    "Pusher",
)


def with_more_boxes(labels: bytes, factor: int) -> bytes:
    """Each copy is narrower by a pixel, or the reader would drop it as a duplicate."""
    root = etree.fromstring(labels)
    for item in root.findall("object"):
        for shift in range(1, factor):
            root.append(twin := copy.deepcopy(item))
            edge = twin.find("bndbox/xmin")
            edge.text = str(int(edge.text) + shift)
    return etree.tostring(root)


def with_more_classes(labels: bytes, suffix: int) -> bytes:
    return labels.replace(b"</name>", b" %d</name>" % suffix)


def write_catalog(folder: Path, photos: list[bytes], products: int) -> Path:
    """Parts of the scenes stand for pack shots."""
    for number in range(products):
        (folder / f"product {number}").mkdir(parents=True)
        left = 60 * (number // len(photos))
        part = Image.open(io.BytesIO(photos[number % len(photos)])).crop(
            (left, 80, left + 200, 300)
        )
        part.save(folder / f"product {number}/front.jpg")
    return folder


def main() -> None:
    print("| Case |", " | ".join(SHOWN), "| Whole run | Peak memory |")
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(scenes := Path(scratch, "scenes"), 100, seed=0)
        plain = list(small_images(scenes))
        crowded = [(photo, with_more_boxes(xml, 10)) for photo, xml in plain]
        varied = [(photo, with_more_classes(xml, n % 10)) for n, (photo, xml) in enumerate(plain)]
        cases = {
            "200 photos, 4 boxes in each, 8 classes": (plain, IMAGES, 0),
            "Ten times the photos": (plain, 10 * IMAGES, 0),
            "Ten times the boxes": (crowded, IMAGES, 0),
            "Ten times the classes": (varied, IMAGES, 0),
            "A catalogue of 50 products": (plain, IMAGES, 50),
            "A catalogue of 500": (plain, IMAGES, 500),
        }
        for number, (title, (sources, images, products)) in enumerate(cases.items()):
            if not title.startswith(tuple(sys.argv[1:]) or ""):
                continue
            folder = Path(scratch, str(number))
            options = ["--workdir", folder / "work", "--steps", STEPS, "--min-map", "0"]
            options += ["--model", "ssd_mobile", "--recognizer", "on" if products else "off"]
            if products:
                photos = [photo for photo, _ in plain]
                options += ["--catalog", write_catalog(folder / "catalog", photos, products)]
            data = write_folder(folder / "data", sources, images)
            result, seconds, gigabytes = timed_run(data, *options)
            times = [result["components"].get(name, {}).get("seconds") for name in SHOWN]
            cells = " | ".join(f"{time:.0f} s" if time else "" for time in [*times, seconds])
            print(f"| {title} | {cells} | {gigabytes:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()
