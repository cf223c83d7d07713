"""Ultralytics' YOLO. It has no way to mark a box as difficult."""

from collections.abc import Iterator, Sequence

import yaml

from shelfsight.data.annotation import LabelledImage, Split
from shelfsight.data.files import File
from shelfsight.data.writing.splits import NAMES


def photo_folder(split: Split) -> str:
    return f"images/{NAMES[split]}"


def label_files(
    images: Sequence[LabelledImage], classes: Sequence[str], source: str
) -> Iterator[tuple[str, str]]:
    numbers = {name: number for number, name in enumerate(classes)}
    for image in images:
        rows = []
        for item in image.objects:
            x0, y0, x1, y1 = item.box
            centre = (x0 + x1) / 2 / image.width, (y0 + y1) / 2 / image.height
            cells = (*centre, (x1 - x0) / image.width, (y1 - y0) / image.height)
            rows.append(f"{numbers[item.name]} {' '.join(f'{cell:.8f}' for cell in cells)}\n")
        yield f"labels/{NAMES[image.split]}/{File(image.file).stem}.txt", "".join(rows)
    splits = {NAMES[image.split]: photo_folder(image.split) for image in images}
    settings = splits | {"names": dict(enumerate(classes))}
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    yield "data.yaml", f"# {source}\n{text}" if source else text
