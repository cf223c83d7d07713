"""A folder's findings as plain values, which the terminal, the JSON and the page all show."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shelfsight.data.annotation import SPLITS, Box, Dataset, LabelledImage, Problem, Split
from shelfsight.data.outputs import require_outside, write_page
from shelfsight.data.reading import Sources, read_dataset
from shelfsight.data.reading.requirements import obstacles

if TYPE_CHECKING:
    from shelfsight.data.check.report import Scale


@dataclass(frozen=True)
class SplitCounts:
    images: int
    backgrounds: int  # Images with no object.
    classes: dict[str, int]  # Boxes.


@dataclass(frozen=True)
class ListedObject:
    name: str
    box: Box
    difficult: bool


@dataclass(frozen=True)
class ListedImage:
    file: str
    split: Split
    width: int
    height: int
    objects: list[ListedObject]


@dataclass(frozen=True)
class FolderCheck:
    format: str
    classes: dict[str, int]
    splits: dict[Split, SplitCounts]
    split_by_hash: bool
    whole_photos: bool  # A folder for each class, from which `run` makes a classifier.
    trainable: bool
    images: list[ListedImage]
    problems: tuple[Problem, ...]
    report: str | None

    @property
    def has_errors(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)


def check_folder(
    data: Sources, report: Path | None, scale_of: "Callable[[Dataset], Scale]"
) -> FolderCheck:
    if report:
        require_outside(report, data)
    dataset = read_dataset(data, show_progress=True)
    if report:
        from shelfsight.data.check.report import render_report  # It imports this module.

        write_page(report, render_report(dataset, scale_of(dataset)))
    return FolderCheck(
        format=dataset.format,
        classes=dataset.classes,
        splits=count_splits(dataset),
        split_by_hash=dataset.split_by_hash,
        whole_photos=dataset.whole_photos,
        trainable=not any(obstacles(dataset.images)),
        images=list(map(_listed, dataset.images)),
        problems=dataset.problems,
        report=str(report) if report else None,
    )


def count_splits(dataset: Dataset) -> dict[Split, SplitCounts]:
    def count(part: Dataset) -> SplitCounts:
        boxes, backgrounds = Counter(part.classes), sum(not image.objects for image in part.images)
        return SplitCounts(len(part.images), backgrounds, {n: boxes[n] for n in dataset.classes})

    return {split: count(dataset.only(split)) for split in SPLITS}


def _listed(image: LabelledImage) -> ListedImage:
    objects = [ListedObject(item.name, item.box, item.difficult) for item in image.objects]
    return ListedImage(image.file, image.split, image.width, image.height, objects)
