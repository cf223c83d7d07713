"""Scores of the naming alone: a classifier's accuracy, and what wrong names cost a detector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shelfsight.data.names import UNKNOWN
from shelfsight.evaluation.scoring.scoreboard import MatchedImage, Scoreboard, mean
from shelfsight.evaluation.scoring.voc import MIN_OVERLAP, voc_overlaps

ACCURACY = "accuracy"


def main_metric(metrics: dict[str, float]) -> str:
    return ACCURACY if ACCURACY in metrics else "map50"


def accuracy_metrics(images: Sequence[MatchedImage]) -> dict[str, float]:
    """The first two judge the best names also where the answer is `unknown`, which is the third."""
    return {
        ACCURACY: mean(is_among_best(image, 1) for image in images),
        "top5": mean(is_among_best(image, 5) for image in images),
        UNKNOWN: mean(UNKNOWN in image.found.names[:1].tolist() for image in images),
    }


def is_among_best(image: MatchedImage, count: int) -> bool:
    [true] = image.truth.names
    return true in [name for name in image.found.names if name != UNKNOWN or name == true][:count]


def first_guesses(board: Scoreboard) -> Scoreboard:
    firsts = Scoreboard()
    for image in board.images:
        firsts.add_arrays(image.truth, image.found.first_guesses(), image.key)
    return firsts


def map50_with_true_names(board: Scoreboard) -> float:
    """What a recognizer would score if it named every box right."""
    named = Scoreboard()
    for image in board.images:
        found, truth = image.found.first_guesses(), image.truth
        if len(truth.names):
            overlaps = voc_overlaps(found, truth)
            true_names, fits = truth.names[overlaps.argmax(1)], overlaps.max(1) >= MIN_OVERLAP
            found = replace(found, names=np.where(fits, true_names, found.names))
        named.add_arrays(truth, found, image.key)
    return named.metrics()["map50"]
