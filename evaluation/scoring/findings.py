"""All that is learnt from a scoreboard, as JSON values."""

from collections.abc import Collection
from typing import Any

from shelfsight.evaluation.scoring.comparison import compare
from shelfsight.evaluation.scoring.mistakes import describe_mistakes
from shelfsight.evaluation.scoring.scoreboard import (
    ClassScore,
    Scoreboard,
    map_by_size,
    mean_metrics,
)
from shelfsight.evaluation.scoring.threshold import best_threshold

CURVE_POINTS = 101


def describe_scores(classes: dict[str, ClassScore]) -> dict[str, Any]:
    return {
        "metrics": mean_metrics(classes),
        "sizes": map_by_size(classes),
        "classes": {
            name: {
                "boxes": score.curve.boxes,
                "ap50": score.ap50,
                "ap50_voc07": score.ap50_voc07,
                "ap": score.ap,
            }
            for name, score in classes.items()
        },
    }


def describe_model(board: Scoreboard) -> dict[str, Any]:
    images, classes = board.images, board.classes()
    threshold = best_threshold(images)
    return {
        "images": len(images),
        **describe_scores(classes),
        "curves": _curves(classes),
        "score_threshold": threshold,
        **describe_mistakes(images, threshold),
    }


def describe_baseline(
    new: Scoreboard, new_names: Collection[str], served: Scoreboard, served_names: Collection[str]
) -> dict[str, Any]:
    new_classes, by_name = new.classes(), served.classes()
    comparison = compare(new_classes, new_names, served, served_names)
    compared = comparison.served_classes
    return {
        "metrics": mean_metrics(by_name),
        "sizes": map_by_size(by_name),
        "compared": {"new": comparison.new_map50, "served": comparison.served_map50},
        "ap50": {name: score.ap50 for name, score in compared.items()},
        "curves": _curves(compared),
        "added": [name for name in new_classes if name not in compared],
        "renamed": comparison.renamed,
        "removed": sorted(set(served_names) - set(new_names) - set(comparison.renamed)),
    }


def _curves(classes: dict[str, ClassScore]) -> dict[str, list[float]]:
    """Precision at recalls of 0, 0.01, ... 1."""
    return {n: s.curve.sampled(CURVE_POINTS).round(3).tolist() for n, s in classes.items()}
