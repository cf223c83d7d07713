"""Joins data sets, such as batches of photos. Each keeps its own format and its own splits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from shelfsight.data.annotation import Dataset, LabelledImage
from shelfsight.data.problems import WHOLE_FOLDER, Problems
from shelfsight.data.reading.archives import scratch_folder
from shelfsight.data.reading.class_names import choose_spellings
from shelfsight.support.errors import InputError


def join(datasets: Sequence[Dataset]) -> Dataset:
    """Its root is a scratch folder with a link to each."""
    if len({dataset.whole_photos for dataset in datasets if dataset.images}) > 1:
        raise InputError("A folder for each class can't be joined with photos that have boxes.")
    root, problems = scratch_folder("data"), Problems()
    spelling = choose_spellings(o.name for d in datasets for i in d.images for o in i.objects)
    images: list[LabelledImage] = []
    for dataset in datasets:
        name = _link(root, dataset.root.resolve())
        for problem in dataset.problems:
            file = name if problem.file == WHOLE_FOLDER else f"{name}/{problem.file}"
            problems.append(replace(problem, file=file))
        if not dataset.images:
            problems.error(name, "holds no usable image with labels")
        own = [
            replace(
                image,
                file=f"{name}/{image.file}",
                objects=tuple(replace(item, name=spelling[item.name]) for item in image.objects),
            )
            for image in dataset.images
        ]
        images = _with_corrections(images, own, problems)
    formats = dict.fromkeys(name for d in datasets for name in d.format.split(", ") if name)
    by_hash = all(dataset.split_by_hash for dataset in datasets)
    whole_photos = any(dataset.whole_photos for dataset in datasets)
    return Dataset(root, tuple(images), tuple(problems), by_hash, whole_photos, ", ".join(formats))


def _link(root: Path, target: Path) -> str:
    names = (f"{target.name or 'data'}{f'-{n}' if n > 1 else ''}" for n in count(1))
    name = next(name for name in names if not (root / name).is_symlink())
    (root / name).symlink_to(target)
    return name


def _with_corrections(
    earlier: list[LabelledImage], later: list[LabelledImage], problems: Problems
) -> list[LabelledImage]:
    """A photo that comes again takes its later labels, and stays in its earlier split."""
    splits = {
        image.sha256: image.split for image in sorted(earlier, key=lambda i: i.split != "train")
    }
    again = {image.sha256: image.file for image in later}
    for image in earlier:
        if image.sha256 in again:
            problems.warn(image.file, f"gives way to its later copy ({again[image.sha256]})")
    kept = [image for image in earlier if image.sha256 not in again]
    return kept + [replace(image, split=splits.get(image.sha256, image.split)) for image in later]
