"""What a model gets right and wrong at one score threshold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from shelfsight.data.annotation import Box
from shelfsight.evaluation.scoring.counting import CountError, count_error
from shelfsight.evaluation.scoring.scoreboard import MatchedImage
from shelfsight.evaluation.scoring.voc import IGNORED, MIN_OVERLAP, NO_BOX, voc_overlaps

BACKGROUND = "(background)"
OTHERS = "(other classes)"
MATRIX_CLASSES = 60  # A matrix of all would grow with the square of their number.
WORST_IMAGES = 6
NEAR_MISS = 0.1  # From this overlap with a missed box of its class, a false one is badly placed.


class Counts(BaseModel):
    right: int
    missed: int
    false: int
    precision: float
    recall: float
    f1: float


class MixUp(NamedTuple):
    labelled: str
    detected: str
    times: int


class Confusion(BaseModel):
    labels: list[str]
    matrix: list[list[int]]  # Rows are labels, columns are detections.
    mix_ups: list[MixUp] = []  # Of all classes, commonest first.


class JudgedBox(BaseModel):
    name: str
    box: Box
    outcome: Literal["right", "missed", "false", "misplaced", "ignored"]
    score: float | None = None


class JudgedImage(BaseModel):
    file: str
    labels: list[JudgedBox]
    detections: list[JudgedBox]


class Mistakes(BaseModel):
    at_threshold: Counts
    count_error: CountError
    confusion: Confusion
    worst_images: list[JudgedImage]


Cells = Counter[tuple[str | None, str | None]]
"""How often each labelled class was detected as each class. None is the background."""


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

    def describe(self) -> JudgedImage:
        truth, found = self.image.truth, self.image.found[: len(self.matches)]
        labels = np.select([truth.difficult, self.missed], ["ignored", "missed"], "right")
        near = (voc_overlaps(found, truth) >= NEAR_MISS) & (found.names[:, None] == truth.names)
        false, misplaced = self.matches == NO_BOX, (near & self.missed).any(axis=1)
        detections = np.select(
            [self.matches == IGNORED, false & misplaced, false],
            ["ignored", "misplaced", "false"],
            "right",
        )
        return JudgedImage(
            file=self.image.key,
            labels=_boxes(name=truth.names, box=truth.boxes, outcome=labels),
            detections=_boxes(
                name=found.names, score=found.scores, box=found.boxes, outcome=detections
            ),
        )


def find_mistakes(images: Sequence[MatchedImage], threshold: float) -> Mistakes:
    outcomes = [Outcome.at(threshold, image) for image in images]
    cells = Counter(pair for outcome in outcomes for pair in outcome.pairs())
    worst = sorted(outcomes, key=lambda outcome: -outcome.mistakes)[:WORST_IMAGES]
    return Mistakes(
        at_threshold=_counts(cells),
        count_error=count_error(images, threshold),
        confusion=_confusion(cells),
        worst_images=[outcome.describe() for outcome in worst if outcome.mistakes],
    )


def _counts(cells: Cells) -> Counts:
    right = sum(n for (labelled, detected), n in cells.items() if labelled == detected)
    boxes = sum(n for (labelled, _), n in cells.items() if labelled is not None)
    shown = sum(n for (_, detected), n in cells.items() if detected is not None)
    return Counts(
        right=right,
        missed=boxes - right,
        false=shown - right,
        precision=right / max(shown, 1),
        recall=right / max(boxes, 1),
        f1=2 * right / max(shown + boxes, 1),
    )


def _confusion(cells: Cells) -> Confusion:
    """The classes with the most mistakes get a row each, and the others share one."""
    mistakes: Counter[str] = Counter()
    for pair, count in sorted(cells.items(), key=str):
        mistakes.update({name: count * (pair[0] != pair[1]) for name in pair if name is not None})
    shown = sorted(name for name, _ in mistakes.most_common(MATRIX_CLASSES))
    labels = [*shown, *[OTHERS] * (len(mistakes) > len(shown)), BACKGROUND]
    index: dict[str | None, int] = {name: number for number, name in enumerate(shown)}
    index[None] = -1
    matrix = np.zeros((len(labels), len(labels)), int)
    for (labelled, detected), count in cells.items():
        matrix[index.get(labelled, -2), index.get(detected, -2)] += count
    mix_ups = [MixUp(a, b, count) for (a, b), count in cells.items() if a and b and a != b]
    mix_ups.sort(key=lambda mix_up: (-mix_up.times, mix_up))
    return Confusion(labels=labels, matrix=matrix.tolist(), mix_ups=mix_ups)


def _boxes(**columns: np.ndarray) -> list[JudgedBox]:
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [JudgedBox(**dict(zip(columns, row, strict=True))) for row in values]
