"""A whole run's time and memory at ten times the images, and at ten times the boxes in each.

The scenes are generated, and training is cut to a fixed number of steps.
"""

import copy
import tempfile
from pathlib import Path

from accuracy import timed_run
from data_scaling import small_images, write_folder
from lxml import etree

from shelfsight.data.sample import write_sample

IMAGES, STEPS = 200, "40"
SHOWN = ("VocExampleGen", "StatisticsGen", "Transform", "Trainer", "Evaluator", "Pusher")


def with_more_boxes(labels: bytes, factor: int) -> bytes:
    """Each copy is narrower by a pixel, or the reader would drop it as a duplicate."""
    root = etree.fromstring(labels)
    for item in root.findall("object"):
        for shift in range(1, factor):
            root.append(twin := copy.deepcopy(item))
            edge = twin.find("bndbox/xmin")
            edge.text = str(int(edge.text) + shift)
    return etree.tostring(root)


def main() -> None:
    print("| Images | Boxes in each |", " | ".join(SHOWN), "| Whole run | Peak memory |")
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(scenes := Path(scratch, "scenes"), 100, seed=0)
        for images, factor in ((IMAGES, 1), (10 * IMAGES, 1), (IMAGES, 10)):
            sources = [(photo, with_more_boxes(xml, factor)) for photo, xml in small_images(scenes)]
            boxes = sum(xml.count(b"<object>") for _, xml in sources) / len(sources)
            data = write_folder(Path(scratch, f"{images}x{factor}"), sources, images)
            options = ["--workdir", Path(scratch, "work"), "--steps", STEPS, "--min-map", "0"]
            result, seconds, gigabytes = timed_run(data, *options)
            times = [result["components"][name]["seconds"] for name in SHOWN] + [seconds]
            cells = " | ".join(f"{time:.0f} s" for time in times)
            print(f"| {images:,} | {boxes:.0f} | {cells} | {gigabytes:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()
