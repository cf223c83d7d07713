"""Times mAP and the report's analysis on generated boxes, inference aside. Target: under 30 s.

python benchmarks/scoring_speed.py [--images 5000] [--pycocotools]
"""

import argparse
import pickle
import sys
import time
from pathlib import Path

import numpy as np

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.evaluation.findings import LeftOut, judge
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.scoring import Scoreboard

DETECTIONS, SHARDS, TARGET_SECONDS = 300, 8, 30
# Classes, objects per image, and the share of detections that lie near an object.
SCENES = {"sparse": (20, 3, 0.1), "shelf": (25, 30, 0.5), "crowded": (3, 150, 1.0)}


def generate(images, classes, objects, near):
    rng = np.random.default_rng(0)
    names = [f"class {number}" for number in range(classes)]

    def boxes(count):
        corners = rng.integers(0, 1000, (count, 2))
        return np.hstack([corners, corners + rng.integers(16, 160, (count, 2))])

    for number in range(images):
        labels, truth = rng.integers(classes, size=objects), boxes(objects)
        aim, aimed = rng.integers(objects, size=DETECTIONS), rng.random(DETECTIONS) < near
        found = np.where(aimed[:, None], truth[aim], boxes(DETECTIONS))
        found = found + rng.uniform(-7, 7, found.shape)
        guesses = np.where(aimed, labels[aim], rng.integers(classes, size=DETECTIONS))
        scores = rng.random(DETECTIONS) * np.where(aimed, 1, 0.5)
        labelled = zip(labels, truth.tolist(), rng.random(objects) < 0.05, strict=True)
        detected = zip(guesses, scores.tolist(), found.tolist(), strict=True)
        yield (
            f"{number:06}.jpg",
            [LabelledObject(names[label], box, hard) for label, box, hard in labelled],
            [Detection(names[label], score, box) for label, score, box in detected],
        )


def measure(scenes):
    """Seconds to match, to pickle and merge the shards as Beam does, and to analyse; and `map`."""
    shards, matching = [Scoreboard() for _ in range(SHARDS)], 0.0
    for number, (key, truth, detections) in enumerate(scenes):
        start = time.perf_counter()
        shards[number % SHARDS].add(truth, detections, key)
        matching += time.perf_counter() - start
    start, board = time.perf_counter(), Scoreboard()
    while shards:
        board.merge(pickle.loads(pickle.dumps(shards.pop())))
    merged = time.perf_counter()
    value = judge(board, Learnt((), TrainingPhotos()), None, LeftOut(), GateOptions()).metrics[
        "map"
    ]
    return (matching, merged - start, time.perf_counter() - merged), value


def measure_pycocotools(scenes):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from scoring_support import coco_reference

    by_key = {key: (truth, detections) for key, truth, detections in scenes}
    start = time.perf_counter()
    value = coco_reference(by_key)["map"]
    return time.perf_counter() - start, value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--pycocotools", action="store_true", help="time it too, which is slow")
    options = parser.parse_args()
    titles = ["scene", "match s", "merge s", "analyse s", "total s", "map"]
    titles += ["pycocotools s", "difference"] * options.pycocotools
    print(f"{options.images} images with {DETECTIONS} detections each, in one process")
    print("".join(f"{title:>14}" for title in titles))
    slowest = 0.0
    for name, settings in SCENES.items():
        seconds, value = measure(generate(options.images, *settings))
        slowest = max(slowest, sum(seconds))
        cells = [name, *(f"{part:.2f}" for part in (*seconds, sum(seconds))), f"{value:.6f}"]
        if options.pycocotools:
            theirs, reference = measure_pycocotools(generate(options.images, *settings))
            cells += [f"{theirs:.2f}", f"{abs(value - reference):.0e}"]
        print("".join(f"{cell:>14}" for cell in cells), flush=True)
    if slowest > TARGET_SECONDS:
        sys.exit(f"Slower than the target of {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()
