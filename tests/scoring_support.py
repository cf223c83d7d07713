"""pycocotools as the oracle of the scoring tests."""

import contextlib
import io

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def coco_reference(scenes):
    """COCO AP overall, by size and by class, of {file: (labelled objects, detections)}."""
    names = sorted({item.name for pair in scenes.values() for items in pair for item in items})

    def index(side):
        rows = []
        for image, key in enumerate(sorted(scenes)):
            for item in scenes[key][side]:
                x, y, right, bottom = item.box
                rows.append(
                    {
                        "id": len(rows) + 1,
                        "image_id": image,
                        "category_id": names.index(item.name),
                        "bbox": [x, y, right - x, bottom - y],
                        "area": (right - x) * (bottom - y),
                        "iscrowd": int(getattr(item, "difficult", False)),
                        "score": getattr(item, "score", None),
                    }
                )
        coco = COCO()
        coco.dataset = {
            "images": [{"id": number} for number in range(len(scenes))],
            "categories": [{"id": number} for number in range(len(names))],
            "annotations": rows,
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        judge = COCOeval(index(0), index(1), "bbox")
        if any(len(truth) > 100 for truth, _ in scenes.values()):
            judge.params.maxDets = [1, 10, 1000]
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    sizes = zip(["small", "medium", "large"], judge.stats[3:6], strict=True)
    overall = judge.eval["precision"][:, :, :, 0, -1]
    classes = zip(names, judge.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1)), strict=True)
    return {
        "map": overall[overall >= 0].mean() if (overall >= 0).any() else -1,
        "sizes": {size: ap for size, ap in sizes if ap >= 0},
        "classes": {name: ap for name, ap in classes if ap >= 0},
    }
