"""Tasks for Label Studio, with the boxes as predictions that a person accepts or corrects."""

import json
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from shelfsight.data.annotation import LabelledImage, LabelledObject, Split


def photo_folder(split: Split) -> str:
    return "images"


def label_files(
    images: Sequence[LabelledImage], classes: Sequence[str], source: str
) -> Iterator[tuple[str, str]]:
    tasks = [
        {
            "data": {"image": f"/data/local-files/?d={quote(image.file)}"},
            "predictions": [
                {"model_version": source, "result": [_region(image, o) for o in image.objects]}
            ],
        }
        for image in images
    ]
    yield "tasks.json", json.dumps(tasks)
    labels = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in classes)
    tools = f'  <RectangleLabels name="label" toName="image">\n{labels}  </RectangleLabels>\n'
    yield "labeling-config.txt", f'<View>\n  <Image name="image" value="$image"/>\n{tools}</View>\n'


def _region(image: LabelledImage, item: LabelledObject) -> dict[str, Any]:
    x0, y0, x1, y1 = (
        100 * c / side for c, side in zip(item.box, (image.width, image.height) * 2, strict=True)
    )
    return {
        "from_name": "label",
        "to_name": "image",
        "type": "rectanglelabels",
        "original_width": image.width,
        "original_height": image.height,
        "value": {
            "x": x0,
            "y": y0,
            "width": x1 - x0,
            "height": y1 - y0,
            "rectanglelabels": [item.name],
        },
    }
