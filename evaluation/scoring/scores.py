"""A model's scores as plain values."""

from pydantic import BaseModel

from shelfsight.evaluation.scoring.scoreboard import ClassScore, map_by_size, mean_metrics

CURVE_POINTS = 101


class ClassScores(BaseModel):
    boxes: int
    ap50: float
    ap50_voc07: float
    ap: float


class Scores(BaseModel):
    metrics: dict[str, float]  # map50, map50_voc07 and map.
    sizes: dict[str, float]
    classes: dict[str, ClassScores]


def scores_of(classes: dict[str, ClassScore]) -> Scores:
    by_class = {
        name: ClassScores(boxes=s.curve.boxes, ap50=s.ap50, ap50_voc07=s.ap50_voc07, ap=s.ap)
        for name, s in classes.items()
    }
    return Scores(metrics=mean_metrics(classes), sizes=map_by_size(classes), classes=by_class)


def curves_of(classes: dict[str, ClassScore]) -> dict[str, list[float]]:
    """Precision at recalls of 0, 0.01, ... 1."""
    return {n: s.curve.sampled(CURVE_POINTS).round(3).tolist() for n, s in classes.items()}
