"""What a model gets right and wrong at one score threshold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shelfsight.evaluation.scoring.scoreboard import MatchedImage
from shelfsight.evaluation.scoring.voc import IGNORED, MIN_OVERLAP, NO_BOX, voc_overlaps

BACKGROUND = "(background)"
WORST_IMAGES = 6


@dataclass(frozen=True)
class Outcome:
    """One image at the threshold."""

    image: MatchedImage
    matches: np.ndarray  # Of the detections that are shown, which are the first ones.
    missed: np.ndarray  # [G] bool

    @classmethod
    def at(cls, threshold: float, image: MatchedImage) -> "Outcome":
        matches = image.voc_matches[image.found.scores >= threshold]
        missed = ~image.truth.difficult
        missed[matches[matches >= 0]] = False
        return cls(image, matches, missed)

    @property
    def mistakes(self) -> int:
        return int(self.missed.sum() + (self.matches == NO_BOX).sum())

    def pairs(self) -> list[tuple[str | None, str | None]]:
        """The labelled and the detected class of each object. None is the background.

        Right detections keep their boxes. A false one on a missed box of another class is a mix-up.
        """
        truth, found = self.image.truth, self.image.found[: len(self.matches)]
        pairs: list[tuple[str | None, str | None]]
        pairs = [(name, name) for name in found.names[self.matches >= 0]]
        false, missed = found[self.matches == NO_BOX], self.missed.copy()
        for name, overlap in zip(false.names, voc_overlaps(false, truth), strict=True):
            overlap = overlap * (missed & (truth.names != name))
            if overlap.max(initial=0) >= MIN_OVERLAP:
                missed[overlap.argmax()] = False
                pairs.append((truth.names[overlap.argmax()], name))
            else:
                pairs.append((None, name))
        return pairs + [(name, None) for name in truth.names[missed]]

    def describe(self) -> dict[str, Any]:
        truth, found = self.image.truth, self.image.found[: len(self.matches)]
        labels = np.select([truth.difficult, self.missed], ["ignored", "missed"], "right")
        detections = np.select(
            [self.matches == IGNORED, self.matches == NO_BOX], ["ignored", "false"], "right"
        )
        return {
            "file": self.image.key,
            "labels": _rows(name=truth.names, box=truth.boxes, outcome=labels),
            "detections": _rows(
                name=found.names, score=found.scores, box=found.boxes, outcome=detections
            ),
        }


def describe_mistakes(images: Sequence[MatchedImage], threshold: float) -> dict[str, Any]:
    """Counts, the confusion matrix (rows are labels, columns detections) and the worst images."""
    outcomes = [Outcome.at(threshold, image) for image in images]
    counts = Counter(pair for outcome in outcomes for pair in outcome.pairs())
    names = sorted({name for pair in counts for name in pair if name is not None})
    matrix = [[counts[row, column] for column in [*names, None]] for row in [*names, None]]
    right = sum(counts[name, name] for name in names)
    boxes, shown = sum(map(sum, matrix[:-1])), sum(sum(row[:-1]) for row in matrix)
    worst = sorted(outcomes, key=lambda outcome: -outcome.mistakes)[:WORST_IMAGES]
    return {
        "at_threshold": {
            "right": right,
            "missed": boxes - right,
            "false": shown - right,
            "precision": right / max(shown, 1),
            "recall": right / max(boxes, 1),
            "f1": 2 * right / max(shown + boxes, 1),
        },
        "confusion": {"labels": [*names, BACKGROUND], "matrix": matrix},
        "worst_images": [outcome.describe() for outcome in worst if outcome.mistakes],
    }


def _rows(**columns: np.ndarray) -> list[dict[str, Any]]:
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]
