"""Collects matched images, in any order and from any number of shards, and gives their mAP."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import coco, voc
from shelfsight.evaluation.scoring.boxes import (
    GroundTruth,
    RankedDetections,
    name_array,
    touching_pairs,
)


@dataclass(frozen=True)
class MatchedImage:
    key: str
    truth: GroundTruth
    found: RankedDetections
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


@dataclass(frozen=True)
class Ranking:
    """One class's detections by falling score, and its boxes, over all images."""

    images: np.ndarray  # For each detection, the index of its image.
    voc_matches: np.ndarray
    coco_right: np.ndarray
    coco_wrong: np.ndarray
    box_images: np.ndarray  # For each box that has to be found, the index of its image.
    box_settings: np.ndarray

    def score(self) -> ClassScore:
        judged = self.voc_matches[self.voc_matches != voc.IGNORED]
        return ClassScore(
            voc.Curve.of(judged >= 0, len(self.box_images)),
            coco.average_precisions(self.coco_right, self.coco_wrong, self.box_settings),
        )


class Scoreboard:
    """Matching, which is most of the work, happens in `add`, so it spreads over Beam's workers."""

    def __init__(self, min_overlap: float = voc.MIN_OVERLAP) -> None:
        self._min_overlap = min_overlap  # Of the two VOC metrics.
        self._images: list[MatchedImage] = []

    def add(
        self, truth: Sequence[LabelledObject], detections: Sequence[Detection], key: str
    ) -> None:
        """Adds one image. `key`, its file name, ranks equal scores of different images."""
        self.add_arrays(GroundTruth.of(truth), RankedDetections.of(detections), key)

    def add_arrays(self, truth: GroundTruth, found: RankedDetections, key: str) -> None:
        pairs = touching_pairs(found, truth)
        matches = voc.match_voc(truth, found, pairs, self._min_overlap)
        right, wrong = coco.match_coco(truth, found, pairs)
        self._images.append(MatchedImage(key, truth, found, matches, right, wrong))

    def merge(self, other: "Scoreboard") -> None:
        self._images.extend(other._images)

    @property
    def images(self) -> list[MatchedImage]:
        return sorted(self._images, key=lambda image: image.key)

    def rankings(self) -> dict[str, Ranking]:
        """Of each class that has a box that is not difficult, by name."""
        images = self.images
        if not images:
            return {}
        scores = np.concatenate([image.found.scores for image in images])
        matches = np.concatenate([image.voc_matches for image in images])
        right = np.concatenate([image.coco_right for image in images])
        wrong = np.concatenate([image.coco_wrong for image in images])
        if all(len(image.truth.names) <= coco.MAX_DETECTIONS for image in images):
            kept = [coco.within_limit(image.found.names, coco.MAX_DETECTIONS) for image in images]
            right, wrong = np.stack([right, wrong]) * np.concatenate(kept)
        counted = np.concatenate([coco.counted_settings(image.truth) for image in images])
        found_rows, found_in = _rows_by_name([image.found.names for image in images])
        truth_rows, labelled_in = _rows_by_name([image.truth.names for image in images])

        rankings = {}
        for name in sorted(truth_rows):
            boxes, rows = np.array(truth_rows[name]), np.array(found_rows[name], int)
            boxes, rows = boxes[counted[boxes] > 0], rows[np.argsort(-scores[rows], kind="stable")]
            if len(boxes):
                detections = (found_in[rows], matches[rows], right[rows], wrong[rows])
                rankings[name] = Ranking(*detections, labelled_in[boxes], counted[boxes])
        return rankings

    def classes(self) -> dict[str, ClassScore]:
        return {name: ranking.score() for name, ranking in self.rankings().items()}

    def renamed(self, new_names: dict[str, str]) -> "Scoreboard":
        """As if the model had answered with other names."""
        board = Scoreboard(self._min_overlap)
        for image in self._images:
            names = name_array(new_names.get(name, name) for name in image.found.names)
            board.add_arrays(image.truth, replace(image.found, names=names), image.key)
        return board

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


def _rows_by_name(names_by_image: list[np.ndarray]) -> tuple[dict[str, list[int]], np.ndarray]:
    """Where each name stands once all images are joined, and the image of each such row."""
    rows = defaultdict(list)
    for row, name in enumerate(np.concatenate(names_by_image)):
        rows[name].append(row)
    return rows, np.repeat(np.arange(len(names_by_image)), list(map(len, names_by_image)))
