"""The score above which detections are shown. No mAP depends on it."""

from collections.abc import Sequence

import numpy as np

from shelfsight.evaluation.scoring.scoreboard import MatchedImage
from shelfsight.evaluation.scoring.voc import IGNORED

WHEN_NOTHING_IS_RIGHT = 0.5


def best_threshold(images: Sequence[MatchedImage]) -> float:
    """The threshold with the best F1 over all classes together, and the highest of equals."""
    if not images:
        return WHEN_NOTHING_IS_RIGHT
    scores = np.concatenate([image.found.scores for image in images])
    matches = np.concatenate([image.voc_matches for image in images])
    boxes = sum(np.count_nonzero(~image.truth.difficult) for image in images)
    scores, right = scores[matches != IGNORED], matches[matches != IGNORED] >= 0
    if not right.any():
        return WHEN_NOTHING_IS_RIGHT

    # A threshold can't part equal scores, so each distinct score is one step.
    levels, level_of = np.unique(-scores, return_inverse=True)
    shown, hits = np.bincount(level_of).cumsum(), np.bincount(level_of, right).cumsum()
    best = int(np.argmax(2 * hits / (shown + boxes)))
    lowest_shown, highest_hidden = np.append(-levels, 0)[best : best + 2].tolist()
    return _between(highest_hidden, lowest_shown)


def _between(low: float, high: float) -> float:
    """A short decimal near the middle, so that rounding moves no score across it."""
    middle = (low + high) / 2
    rounded = (round(middle, decimals) for decimals in range(2, 9))
    return next((value for value in rounded if abs(value - middle) < (high - low) / 4), high)
