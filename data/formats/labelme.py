"""LabelMe: a JSON file with `shapes` for each photo."""

import math
from functools import partial
from typing import Any

from shelfsight.data.annotation import LabelledObject
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder
from shelfsight.data.formats.pairing import pair
from shelfsight.data.formats.values import box_around, class_name, left_out, number, stated_size

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def find_entries(folder: Folder) -> list[Entry]:
    documents = {f: d for f, d in folder.documents.items() if isinstance(d, dict) and "shapes" in d}
    entries, alone = pair(folder, list(documents), lambda file: partial(_labels, documents[file]))
    for file in alone:
        folder.problems.error(file, "has no image of the same name")
    return entries


def _labels(document: dict[str, Any]) -> Labels:
    labels = Labels(stated_size(document.get("imageWidth"), document.get("imageHeight")), [])
    for index, shape in enumerate(document["shapes"], 1):
        where, kind = f"shape {index}", (shape.get("shape_type") or "polygon").strip().lower()
        name = class_name(shape.get("label"), where)
        points = [(number(x, where), number(y, where)) for x, y in shape["points"]]
        if kind == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        elif kind in _WITHOUT_AREA:
            labels.warnings.append(left_out(kind, name))
            continue
        box = box_around((value for point in points for value in point), where)
        labels.objects.append(LabelledObject(name, box, shape.get("difficult") is True))
    return labels
