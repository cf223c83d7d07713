"""Label Studio's JSON and JSON-MIN: a list of tasks, with boxes in percent."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

from shelfsight.data.annotation import Box, LabelledObject
from shelfsight.data.formats.entry import Entry, Labels
from shelfsight.data.formats.folder import Folder, Listed
from shelfsight.data.formats.values import (
    ROTATED,
    box_around,
    class_name,
    left_out,
    number,
    rotated,
)
from shelfsight.data.images import IMAGE_SUFFIXES
from shelfsight.data.problems import malformed_as_unreadable

Region = dict[str, Any]


def find_entries(folder: Folder) -> list[Entry]:
    entries = []
    for file, tasks in folder.documents.items():
        if isinstance(tasks, list) and any(map(_is_task, tasks)):
            with folder.problems.reading(file), malformed_as_unreadable():
                entries += folder.entries_of(file, _photos(tasks))
    return entries


def _is_task(task: Any) -> bool:
    return isinstance(task, dict) and (
        {"data", "annotations"} <= {*task} or "annotation_id" in task
    )


def _photos(tasks: list[dict[str, Any]]) -> Iterator[Listed]:
    for task in tasks:
        if (regions := _regions(task)) is None:
            continue  # Nobody has labelled it, which is not the same as a photo of nothing.
        data = task.get("data", task)
        paths = [
            unquote(value.partition("?d=")[2]) or value
            for value in data.values()
            if isinstance(value, str)
        ]
        photos = (p for p in paths if p.partition("?")[0].lower().endswith(tuple(IMAGE_SUFFIXES)))
        path = next(photos, None) or data["image"]
        # An upload's name gets a random prefix.
        names = (path, re.sub(r"(^|/)[0-9a-f]{8}-([^/]+)$", r"\1\2", path))
        yield Listed(names, partial(_labels, regions))


def _regions(task: dict[str, Any]) -> list[Region] | None:
    if "annotations" not in task:  # JSON-MIN.
        lists = [value for value in task.values() if isinstance(value, list)]
        found = [region for regions in lists for region in regions if isinstance(region, dict)]
        return found if task.get("annotation_id") else None
    done = [one for one in task["annotations"] if not one.get("was_cancelled")]
    if not done:
        return None
    best = max(done, key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or ""))
    regions: dict[Any, Region] = {}
    for index, result in enumerate(best["result"]):  # A shape and its label may come apart.
        regions.setdefault(result.get("id", index), {}).update(result | result.get("value", {}))
    return list(regions.values())


def _labels(regions: list[Region]) -> Labels:
    labels = Labels(None, [], in_fractions=True)
    for index, region in enumerate(regions, 1):
        where = f"region {index}"
        chosen = [name for key in region if key.endswith("labels") for name in region[key]]
        if "height" in region or "points" in region:
            name = class_name(next(iter(chosen), None), where)
            x0, y0, x1, y1 = (percent / 100 for percent in _box(region, where))
            labels.objects.append(LabelledObject(name, (x0, y0, x1, y1)))
            if region.get("rotation"):
                labels.warnings.append(f"{ROTATED} ({name})")
        elif chosen:
            labels.warnings.append(left_out(region.get("type", "a shape"), chosen[0]))
    if any(region.get("image_rotation") for region in regions):
        return replace(
            labels, warnings=[*labels.warnings, "was labelled turned; look at its boxes"]
        )
    return labels


def _box(region: Region, where: str) -> Box:
    if "points" in region:
        return box_around((value for point in region["points"] for value in point), where)
    x, y, width, height = (number(region[key], where) for key in ("x", "y", "width", "height"))
    if not (turn := number(region.get("rotation") or 0, where)):
        return x, y, x + width, y + height
    # It turns about its first corner, in pixels.
    aspect = number(region["original_width"], where) / number(region["original_height"], where)
    box = (x * aspect, y, (x + width) * aspect, y + height)
    x0, y0, x1, y1 = rotated(box, turn, about=box[:2])
    return x0 / aspect, y0, x1 / aspect, y1
