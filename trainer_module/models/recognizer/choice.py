"""Whether a run recognizes, and from which crops. Only the training split has a say."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import median_low
from typing import Literal

from shelfsight.data.annotation import Dataset, LabelledImage, LabelledObject
from shelfsight.support.phrases import counted

Mode = Literal["auto", "on", "off"]

# A detector learns names from this many photos a class, and needs more if the classes are many.
_ENOUGH_PHOTOS, _ENOUGH_PHOTOS_PER_CLASS = 30, 2
# On ten photos a class, more crops of the same photos added nothing.
_CROPS_PER_CLASS, _CROPS_IN_ALL = 16, 150
_WHOLE_PHOTOS_PER_CLASS, _WHOLE_PHOTOS_IN_ALL = 16, 500


@dataclass(frozen=True)
class Choice:
    recognizes: bool
    reason: str


def choose(dataset: Dataset, mode: Mode, has_catalog: bool) -> Choice:
    photos = _photos_by_class(dataset)
    if dataset.whole_photos:
        return Choice(True, "a folder for each class makes a classifier")
    if mode == "off":
        return Choice(False, "--recognizer is off")
    if has_catalog:
        return Choice(True, "there is a catalogue")
    if len(photos) < 2:
        return Choice(False, "one class and no catalogue leave nothing to tell apart")
    if mode == "on":
        return Choice(True, "--recognizer is on")
    few, each = has_few_photos(dataset), counted(median_low(photos.values()), "training photo")
    verdict = "too few for the detector" if few else "enough for the detector"
    return Choice(few, f"{len(photos)} classes with about {each} each are {verdict} to name")


def has_few_photos(dataset: Dataset) -> bool:
    photos = _photos_by_class(dataset)
    enough = max(_ENOUGH_PHOTOS, _ENOUGH_PHOTOS_PER_CLASS * len(photos))
    return len(photos) > 1 and median_low(photos.values()) < enough


def training_crops(dataset: Dataset) -> list[tuple[LabelledImage, LabelledObject]]:
    """Up to a cap for each class, from as many photos as can be, and much the same every time."""
    ranked = defaultdict(list)
    for image in dataset.only("train").images:
        taken: Counter[str] = Counter()
        for item in sorted(image.objects, key=lambda item: (item.difficult, -item.area)):
            taken[item.name] += 1
            rank = (item.difficult, taken[item.name], image.sha256)
            ranked[item.name].append((rank, image, item))
    per_class, in_all = _CROPS_PER_CLASS, _CROPS_IN_ALL
    if dataset.whole_photos:  # No detector trains, which leaves time.
        per_class, in_all = _WHOLE_PHOTOS_PER_CLASS, _WHOLE_PHOTOS_IN_ALL
    cap = max(per_class, in_all // max(len(ranked), 3))
    chosen = (sorted(ranked[name], key=lambda row: row[0])[:cap] for name in sorted(ranked))
    return [(image, item) for rows in chosen for _, image, item in rows]


def _photos_by_class(dataset: Dataset) -> Counter[str]:
    images = dataset.only("train").images
    return Counter(name for image in images for name in {item.name for item in image.objects})
