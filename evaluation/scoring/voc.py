"""Matching and average precision as in the Pascal VOC development kit."""

from dataclasses import dataclass

import numpy as np

from shelfsight.evaluation.scoring.boxes import GroundTruth, Pairs, RankedDetections, overlaps

MIN_OVERLAP = 0.5
NO_BOX = -1
"""A false detection: it overlaps no box of its class enough, or one that is already taken."""
IGNORED = -2
"""A detection on a difficult box, which is neither right nor wrong."""


def voc_overlaps(found: RankedDetections, truth: GroundTruth) -> np.ndarray:
    """[D, G], whatever the classes. The kit counts `xmax - xmin + 1` pixels."""
    return overlaps(found.boxes[:, None], truth.boxes, extra_pixel=1)


def match_voc(
    truth: GroundTruth, found: RankedDetections, pairs: Pairs, min_overlap: float
) -> np.ndarray:
    """For each detection, the index of the box that it found, or NO_BOX, or IGNORED.

    A detection tries only the box that it overlaps most, even if that is taken.
    """
    rows, columns = pairs
    overlap = overlaps(found.boxes[rows], truth.boxes[columns], extra_pixel=1)
    close = np.flatnonzero(overlap >= min_overlap)
    close = close[np.argsort(-overlap[close], kind="stable")]
    tried, best = np.unique(rows[close], return_index=True)
    nearest = columns[close[best]]

    matches = np.full(len(found.scores), NO_BOX, np.int32)
    boxes, first = np.unique(nearest, return_index=True)
    matches[tried[first]] = boxes
    matches[tried[truth.difficult[nearest]]] = IGNORED
    return matches


@dataclass(frozen=True)
class Curve:
    """Precision over recall, with a point at each right detection.

    Precision is the best at that recall or any higher one, as all three kinds of AP have it.
    """

    precision: np.ndarray
    boxes: int  # How many there are to find, not counting difficult ones.

    @classmethod
    def of(cls, right: np.ndarray, boxes: int) -> "Curve":
        """`right` tells for each detection, by falling score, whether it found a box."""
        tried = np.flatnonzero(right) + 1
        precision = np.arange(1, len(tried) + 1) / tried
        return cls(np.maximum.accumulate(precision[::-1])[::-1], boxes)

    def area(self) -> float:
        return float(self.precision.sum() / self.boxes)

    def sampled(self, points: int) -> np.ndarray:
        """Precision at evenly spaced recalls from 0 to 1."""
        recall = np.arange(1, len(self.precision) + 1) / self.boxes
        return np.append(self.precision, 0)[np.searchsorted(recall, np.linspace(0, 1, points))]
