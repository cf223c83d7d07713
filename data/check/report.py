"""One self-contained page that shows a folder's data."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import jinja2

from shelfsight.data.annotation import Dataset, LabelledImage, Problem
from shelfsight.data.check.findings import count_splits
from shelfsight.data.drawing import data_uri, draw_boxes
from shelfsight.data.images import ImageError, open_preview
from shelfsight.support.terminal import printable
from shelfsight.support.web_fonts import font_face_rules

GALLERY_IMAGES = 30
PICTURE_SIDE = 440
SMALL_BOX = 12  # Pixels at the model's input.
_SIZE_STEPS = (6, SMALL_BOX, 24, 48, 96, 192, 384, 768)


def render_report(dataset: Dataset, input_size: int) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    sizes = box_sizes(dataset, input_size)
    every_size = [size for of_class in sizes.values() for size in of_class]
    by_file = defaultdict(list)
    for problem in sorted(dataset.problems, key=lambda problem: problem.severity):
        by_file[problem.file].append(problem)
    page = templates.get_template("report.html").render(
        name=dataset.root.resolve().name,
        dataset=dataset,
        classes=dataset.classes,
        splits=count_splits(dataset),
        input_size=input_size,
        small_box=SMALL_BOX,
        small_boxes=sum(size < SMALL_BOX for size in every_size),
        median_sizes={name: of_class[len(of_class) // 2] for name, of_class in sizes.items()},
        histogram=_histogram(every_size, input_size),
        gallery=list(_pictures(dataset.root, choose_gallery(dataset))),
        problems=by_file,
    )
    return page.replace("<style>", f"<style>{font_face_rules(page)}", 1)


def box_sizes(dataset: Dataset, input_size: int) -> dict[str, list[float]]:
    """By class, in rising order: the root of each box's area at the model's input."""
    sizes = defaultdict(list)
    for image in dataset.images:
        for item in image.objects:
            x0, y0, x1, y1 = item.box
            share = (x1 - x0) * (y1 - y0) / (image.width * image.height)
            sizes[item.name].append(input_size * math.sqrt(share))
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
        try:
            small = open_preview((root / image.file).read_bytes(), PICTURE_SIDE).image
        except (OSError, ImageError):
            continue  # It changed after it was read.
        scale = PICTURE_SIDE / max(image.width, image.height)
        small = small.resize((math.ceil(image.width * scale), math.ceil(image.height * scale)))
        objects = []
        for item in image.objects:
            x0, y0, x1, y1 = (corner * scale for corner in item.box)
            objects.append(replace(item, box=(x0, y0, x1, y1)))
        yield image, data_uri(draw_boxes(small, objects))
