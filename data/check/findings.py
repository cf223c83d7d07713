"""A folder's findings as plain values, which the terminal, the JSON and the page all show."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from shelfsight.data.annotation import Dataset
from shelfsight.data.outputs import require_outside
from shelfsight.data.reading import read_dataset
from shelfsight.data.reading.requirements import obstacles
from shelfsight.support.errors import InputError


def check_folder(data: Path, report: Path | None, input_size: int) -> dict[str, Any]:
    if report:
        require_outside(report, data)
    dataset = read_dataset(data, show_progress=True)
    if report:
        from shelfsight.data.check.report import render_report  # Jinja would slow the start.

        page = render_report(dataset, input_size)
        try:
            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_text(page, encoding="utf-8")
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"{report} can't be written: {error.strerror}.") from error
    return {
        "classes": dataset.classes,
        "splits": count_splits(dataset),
        "split_by_hash": dataset.split_by_hash,
        "trainable": not any(obstacles(dataset.images)),
        "images": [
            {
                "file": image.file,
                "split": image.split,
                "width": image.width,
                "height": image.height,
                "objects": [
                    {"name": item.name, "box": list(item.box), "difficult": item.difficult}
                    for item in image.objects
                ],
            }
            for image in dataset.images
        ],
        "problems": [asdict(problem) for problem in dataset.problems],
        "report": str(report) if report else None,
    }


def count_splits(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """For each split: its images, those with no object, and its boxes by class."""
    counts = {}
    for split in ("train", "eval"):
        images = [image for image in dataset.images if image.split == split]
        boxes = Counter(item.name for image in images for item in image.objects)
        counts[split] = {
            "images": len(images),
            "backgrounds": sum(not image.objects for image in images),
            "classes": {name: boxes[name] for name in dataset.classes},
        }
    return counts
