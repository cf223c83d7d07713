"""COCO, laid out as CVAT does. A difficult box becomes a crowd, which its scoring ignores too."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from shelfsight.data.annotation import LabelledImage, LabelledObject, Split
from shelfsight.data.files import File
from shelfsight.data.writing.splits import NAMES


def photo_folder(split: Split) -> str:
    return f"images/{NAMES[split]}"


def label_files(
    images: Sequence[LabelledImage], classes: Sequence[str], source: str
) -> Iterator[tuple[str, str]]:
    ids = {name: number for number, name in enumerate(classes, 1)}
    for split in dict.fromkeys(image.split for image in images):
        own = {number: image for number, image in enumerate(images, 1) if image.split == split}
        boxes = [(number, item) for number, image in own.items() for item in image.objects]
        document = {
            "info": {"description": source},
            "licenses": [],
            "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in ids.items()],
            "images": [
                {"id": n, "file_name": File(i.file).name, "width": i.width, "height": i.height}
                for n, i in own.items()
            ],
            "annotations": [
                {"id": n, "image_id": image, "category_id": ids[item.name], **_shape(item)}
                for n, (image, item) in enumerate(boxes, 1)
            ],
        }
        yield f"annotations/instances_{NAMES[split]}.json", json.dumps(document)


def _shape(item: LabelledObject) -> dict[str, Any]:
    x0, y0, x1, y1 = item.box
    box = [round(value, 3) for value in (x0, y0, x1 - x0, y1 - y0)]
    area = round(box[2] * box[3], 3)
    return {"bbox": box, "area": area, "iscrowd": int(item.difficult), "segmentation": []}
