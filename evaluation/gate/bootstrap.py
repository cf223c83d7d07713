"""How much of the difference between two models is the luck of the eval photos.

The photos are drawn with replacement many times, and both models are scored on each same draw.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from shelfsight.evaluation.scoring import coco, voc
from shelfsight.evaluation.scoring.scoreboard import Ranking

METRICS = ("map50", "map")
MEAN = "mean"  # Of those two.
CONFIDENCE = 0.95
DRAWS = 1000
MOST_GROUPS = 100  # More photos are drawn in groups, so that time grows only with the detections.
_CELLS_AT_ONCE = 2_000_000


def difference_margins(
    new: Sequence[Ranking], served: Sequence[Ranking], images: int
) -> dict[str, tuple[float, float]]:
    """For both metrics and their mean: the interval's ends, less the measured difference."""
    random, count = np.random.default_rng(0), min(images, MOST_GROUPS)
    groups = random.permutation(images) % count
    draws = random.multinomial(count, np.full(count, 1 / count), DRAWS).T
    weights = np.column_stack([np.ones(count), draws]).astype(np.float32)
    difference = drawn_scores(new, groups, weights) - drawn_scores(served, groups, weights)
    difference = np.vstack([difference, difference.mean(axis=0)])
    tail = (1 - CONFIDENCE) / 2
    low, high = np.nanquantile(difference[:, 1:] - difference[:, :1], [tail, 1 - tail], axis=1)
    return {name: (float(low[n]), float(high[n])) for n, name in enumerate((*METRICS, MEAN))}


def accuracy_margins(gains: np.ndarray) -> tuple[float, float]:
    """The same for accuracy, where a photo gains 1, 0 or -1 with the new model."""
    shares = np.bincount(gains + 1, minlength=3) / len(gains)
    drawn = np.random.default_rng(0).multinomial(len(gains), shares, DRAWS) @ (-1, 0, 1)
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(drawn / len(gains) - gains.mean(), [tail, 1 - tail])
    return float(low), float(high)


def drawn_scores(classes: Sequence[Ranking], groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """map50 and map `[2, draws]`, where a draw holds each group of photos `weights` times."""
    total, present = np.zeros((2, weights.shape[1])), np.zeros(weights.shape[1])
    for ranking in classes:
        boxes = np.bincount(groups[ranking.box_images], minlength=len(weights)) @ weights
        areas = [
            _area(right[judged], groups[ranking.images[judged]], weights)
            for right, judged in _settings(ranking)
        ]
        total += np.array([areas[0], np.mean(areas[1:], axis=0)]) / np.maximum(boxes, 1)
        present += boxes > 0
    return total / np.where(present > 0, present, np.nan)


def _settings(ranking: Ranking) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which detections are right and which count: for map50, then at each overlap of map."""
    yield ranking.voc_matches >= 0, ranking.voc_matches != voc.IGNORED
    for bit in coco.OF_ALL_SIZES:
        yield ranking.coco_right & bit > 0, (ranking.coco_right | ranking.coco_wrong) & bit > 0


def _area(right: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each draw, the sum of the precision at each right detection."""
    hits, count = np.flatnonzero(right), len(weights)
    if not len(hits):
        return np.zeros(weights.shape[1])
    next_hit = np.searchsorted(hits, np.arange(hits[-1] + 1))
    cells = np.bincount(next_hit * count + groups[: len(next_hit)], minlength=len(hits) * count)
    tried = cells.reshape(-1, count).cumsum(axis=0, dtype=np.float32)  # By group, up to each hit.
    sums, step = [], max(_CELLS_AT_ONCE // len(hits), 1)
    for start in range(0, weights.shape[1], step):
        part = weights[:, start : start + step]
        gained = part[groups[hits]]
        precision = gained.cumsum(axis=0) / np.maximum(tried @ part, 1)
        sums.append(
            (np.maximum.accumulate(precision[::-1])[::-1] * gained).sum(axis=0, dtype=float)
        )
    return np.concatenate(sums)
