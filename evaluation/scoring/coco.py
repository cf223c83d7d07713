"""Matching and average precision as in pycocotools, with difficult boxes as its crowd boxes.

COCO matches each image 40 times: for 4 size ranges at 10 overlap thresholds. Here each of those
settings is one bit of an integer, so that one pass over the overlapping pairs does all 40.
"""

from collections import Counter
from itertools import groupby
from operator import itemgetter

import numpy as np

from shelfsight.evaluation.scoring.boxes import (
    GroundTruth,
    Pairs,
    RankedDetections,
    areas,
    overlaps,
)
from shelfsight.evaluation.scoring.voc import Curve

THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
MAX_DETECTIONS = 100  # For each class of an image.
MAX_IN_CROWDS = 1000  # In its place for all images, if any has more boxes than that.
RECALL_POINTS = 101

_BITS = 1 << np.arange(len(SIZES) * len(THRESHOLDS), dtype=np.int64).reshape(len(SIZES), -1)
OF_ALL_SIZES = _BITS[0]  # The settings that `map` is the mean of.
_ALL = int(_BITS.sum())
_FIRST_THRESHOLDS = np.append(0, _BITS.sum(axis=0).cumsum())  # At n, the bits of the lowest n.


def match_coco(
    truth: GroundTruth, found: RankedDetections, pairs: Pairs
) -> tuple[np.ndarray, np.ndarray]:
    """For each detection, the settings in which it is right, and those in which it is wrong."""
    kept = within_limit(found.names, MAX_IN_CROWDS)
    rows, columns = pairs
    overlap = overlaps(found.boxes[rows], truth.boxes[columns], crowd=truth.difficult[columns])
    reached = _FIRST_THRESHOLDS[np.searchsorted(THRESHOLDS, overlap, side="right")]
    close = np.flatnonzero((reached > 0) & kept[rows])
    # A detection prefers the larger overlap, and of equal ones the later box.
    close = close[np.lexsort((-columns[close], -overlap[close], rows[close]))]
    candidates = zip(*(part[close].tolist() for part in (rows, columns, reached)), strict=True)

    counted, crowd = counted_settings(truth).tolist(), truth.difficult.tolist()
    free = [_ALL] * len(counted)
    right = np.zeros(len(kept), np.int64)
    unmatched = np.where(kept, _ALL, 0)
    for row, group in groupby(candidates, itemgetter(0)):
        choices, seeking = list(group), _ALL
        for _, box, settings in choices:
            taken = settings & seeking & free[box] & counted[box]
            seeking ^= taken
            free[box] ^= taken
        right[row] = _ALL ^ seeking
        # Only a detection that got no counted box may take one that is ignored.
        for _, box, settings in choices:
            taken = settings & seeking & free[box]
            seeking ^= taken
            if not crowd[box]:
                free[box] ^= taken
        unmatched[row] = seeking
    return right, unmatched & _size_settings(found.boxes)


def counted_settings(truth: GroundTruth) -> np.ndarray:
    """For each box, the settings in which it has to be found."""
    return np.where(truth.difficult, 0, _size_settings(truth.boxes))


def average_precisions(
    right: np.ndarray, wrong: np.ndarray, counted: np.ndarray
) -> dict[str, float]:
    """One class's AP for each size that it has boxes of. Detections come by falling score."""
    by_size, judged = {}, right | wrong
    for size, bits in zip(SIZES, _BITS, strict=True):
        if boxes := int(np.count_nonzero(counted & bits[0])):
            curves = (Curve.of(right[judged & bit > 0] & bit > 0, boxes) for bit in bits)
            by_size[size] = float(np.mean([curve.sampled(RECALL_POINTS) for curve in curves]))
    return by_size


def _size_settings(boxes: np.ndarray) -> np.ndarray:
    area = areas(boxes)[:, None]
    least, most = np.array(list(SIZES.values())).T
    return ((least <= area) & (area <= most)) @ _BITS.sum(axis=1)


def within_limit(names: np.ndarray, limit: int) -> np.ndarray:
    kept = np.ones(len(names), bool)
    for name, count in Counter(names).items():
        if count > limit:
            kept[np.flatnonzero(names == name)[limit:]] = False
    return kept
