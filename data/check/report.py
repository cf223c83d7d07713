"""One self-contained page that shows a folder's data."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from shelfsight.data.annotation import Box, Dataset, LabelledImage, Problem
from shelfsight.data.check.findings import count_splits
from shelfsight.data.drawing import CROWD, class_colour, data_uri, placed
from shelfsight.data.images import ImageError, open_preview
from shelfsight.data.reading.requirements import obstacles
from shelfsight.support.pages import render

GALLERY_IMAGES = 30
PICTURE_SIDE, CROWDED_SIDE = 640, 1280
SMALL_BOX = 12  # Pixels at the model's input.
_SIZE_STEPS = (6, SMALL_BOX, 24, 48, 96, 192, 384, 768)


@dataclass(frozen=True)
class Scale:
    """How a run would look at the photos."""

    input_size: int
    described: str = "whole photos"
    tile_side: Callable[[int], float] | None = None  # By a photo's shorter side.

    def size_of(self, box: Box, image: LabelledImage) -> float:
        """The root of its area at the model's input."""
        seen = image.width * image.height
        if self.tile_side:
            seen = round(self.tile_side(min(image.width, image.height)) ** 2)
        return self.input_size * math.sqrt((box[2] - box[0]) * (box[3] - box[1]) / seen)


def render_report(dataset: Dataset, scale: Scale) -> str:
    sizes = box_sizes(dataset, scale)
    every_size = [size for of_class in sizes.values() for size in of_class]
    by_file = defaultdict(list)
    for problem in sorted(dataset.problems, key=lambda problem: problem.severity):
        by_file[problem.file].append(problem)
    warned = defaultdict(list)
    for problem in dataset.problems:
        warned[_stem(problem)].append(problem.message)
    return render(
        __package__,
        "report.html",
        {"placed": placed, "colour": class_colour, "warnings": lambda image: warned[_stem(image)]},
        obstacles=list(obstacles(dataset.images, dataset.split_by_hash)),
        name=dataset.root.resolve().name,
        dataset=dataset,
        classes=dataset.classes,
        splits=count_splits(dataset),
        scale=scale,
        small_box=SMALL_BOX,
        small_boxes=sum(size < SMALL_BOX for size in every_size),
        median_sizes={name: of_class[len(of_class) // 2] for name, of_class in sizes.items()},
        histogram=_histogram(every_size, scale.input_size),
        gallery=list(_pictures(dataset.root, choose_gallery(dataset))),
        problems=by_file,
    )


def box_sizes(dataset: Dataset, scale: Scale) -> dict[str, list[float]]:
    """By class, in rising order."""
    sizes = defaultdict(list)
    for image in dataset.images:
        for item in image.objects:
            sizes[item.name].append(scale.size_of(item.box, image))
    return {name: sorted(of_class) for name, of_class in sizes.items()}


def choose_gallery(dataset: Dataset) -> list[LabelledImage]:
    """Takes turns among the images with warnings and those of each class, rarest class first."""
    mixed = sorted(dataset.images, key=lambda image: image.sha256)
    warned = {_stem(problem) for problem in dataset.problems}
    by_class = defaultdict(list)
    for image in mixed:
        for name in dict.fromkeys(item.name for item in image.objects) or [""]:
            by_class[name].append(image)
    queues = [[i for i in mixed if _stem(i) in warned], *sorted(by_class.values(), key=len)]
    in_turns = {image.file: image for turn in zip_longest(*queues) for image in turn if image}
    return list(in_turns.values())[:GALLERY_IMAGES]


def _stem(about: Problem | LabelledImage) -> str:
    return Path(about.file).stem


def _histogram(sizes: list[float], input_size: int) -> list[dict[str, int]]:
    steps = [step for step in _SIZE_STEPS if step < input_size]
    counts = Counter(bisect_right(steps, size) for size in sizes)
    ranges = enumerate(zip([0, *steps], [*steps, input_size], strict=True))
    return [{"low": low, "high": high, "count": counts[index]} for index, (low, high) in ranges]


def _pictures(root: Path, images: list[LabelledImage]) -> Iterator[tuple[LabelledImage, str]]:
    for image in images:
        side = CROWDED_SIDE if len(image.objects) > CROWD else PICTURE_SIDE
        with suppress(OSError, ImageError):  # It changed after it was read.
            yield image, data_uri(open_preview((root / image.file).read_bytes(), side).image)
