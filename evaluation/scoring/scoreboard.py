"""Collects matched images, in any order and from any number of shards, and gives their mAP."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import coco, voc
from shelfsight.evaluation.scoring.boxes import Found, Truth, touching_pairs


@dataclass(frozen=True)
class MatchedImage:
    key: str
    truth: Truth
    found: Found
    voc_matches: np.ndarray
    coco_right: np.ndarray
    coco_wrong: np.ndarray


@dataclass(frozen=True)
class ClassScore:
    curve: voc.Curve
    coco_ap: dict[str, float]  # By size, for the sizes that the class has.

    @property
    def ap50(self) -> float:
        return self.curve.area()

    @property
    def ap50_voc07(self) -> float:
        return float(self.curve.sampled(11).mean())

    @property
    def ap(self) -> float:
        return self.coco_ap["all"]


class Scoreboard:
    """Matching, which is most of the work, happens in `add`, so it spreads over Beam's workers."""

    def __init__(self, min_overlap: float = voc.MIN_OVERLAP) -> None:
        self._min_overlap = min_overlap  # Of the two VOC metrics.
        self._images: list[MatchedImage] = []

    def add(
        self, truth: Sequence[LabelledObject], detections: Sequence[Detection], key: str
    ) -> None:
        """Adds one image. `key`, its file name, ranks equal scores of different images."""
        self.add_arrays(Truth.of(truth), Found.of(detections), key)

    def add_arrays(self, truth: Truth, found: Found, key: str) -> None:
        pairs = touching_pairs(found, truth)
        matches = voc.match_voc(truth, found, pairs, self._min_overlap)
        right, wrong = coco.match_coco(truth, found, pairs)
        self._images.append(MatchedImage(key, truth, found, matches, right, wrong))

    def merge(self, other: "Scoreboard") -> None:
        self._images.extend(other._images)

    @property
    def images(self) -> list[MatchedImage]:
        return sorted(self._images, key=lambda image: image.key)

    def classes(self) -> dict[str, ClassScore]:
        """The score of each class that has a box that is not difficult, by name."""
        images = self.images
        if not images:
            return {}
        scores = np.concatenate([image.found.scores for image in images])
        matches = np.concatenate([image.voc_matches for image in images])
        right = np.concatenate([image.coco_right for image in images])
        wrong = np.concatenate([image.coco_wrong for image in images])
        counted = np.concatenate([coco.counted_settings(image.truth) for image in images])
        found_rows = _rows_by_name(image.found.names for image in images)
        truth_rows = _rows_by_name(image.truth.names for image in images)

        classes = {}
        for name in sorted(truth_rows):
            settings = counted[truth_rows[name]]
            if boxes := int(np.count_nonzero(settings)):
                rows = np.array(found_rows[name], int)
                rows = rows[np.argsort(-scores[rows], kind="stable")]
                judged = rows[matches[rows] != voc.IGNORED]
                classes[name] = ClassScore(
                    voc.Curve.of(matches[judged] >= 0, boxes),
                    coco.average_precisions(right[rows], wrong[rows], settings),
                )
        return classes

    def metrics(self) -> dict[str, float]:
        return mean_metrics(self.classes())


def mean_metrics(classes: dict[str, ClassScore]) -> dict[str, float]:
    return {
        "map50": mean(score.ap50 for score in classes.values()),
        "map50_voc07": mean(score.ap50_voc07 for score in classes.values()),
        "map": mean(score.ap for score in classes.values()),
    }


def map_by_size(classes: dict[str, ClassScore]) -> dict[str, float]:
    """COCO AP of small, medium and large objects, for the sizes that occur."""
    by_size = {
        size: [score.coco_ap[size] for score in classes.values() if size in score.coco_ap]
        for size in coco.SIZES
    }
    return {size: mean(values) for size, values in by_size.items() if values and size != "all"}


def mean(values: Iterable[float]) -> float:
    """0 where there is nothing to find, so that no floor is passed by default."""
    return float(np.mean(list(values) or [0]))


def _rows_by_name(names_by_image: Iterable[np.ndarray]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(np.concatenate(list(names_by_image))):
        rows[name].append(row)
    return rows
