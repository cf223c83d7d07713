"""The report as one HTML file with no script. Charts are SVG, so the browser draws all names."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from shelfsight.data.annotation import Dataset
from shelfsight.data.drawing import data_uri, placed
from shelfsight.data.images import open_preview
from shelfsight.evaluation.findings import Findings
from shelfsight.evaluation.report.summary import Summary
from shelfsight.support.pages import render

LOSS_POINTS, THUMBNAIL_SIDE = 120, 1000


@dataclass(frozen=True)
class Thumbnail:
    uri: str
    width: int  # Of the original, which is the scale of its boxes.
    height: int

    @classmethod
    def of(cls, content: bytes) -> "Thumbnail":
        small = open_preview(content, THUMBNAIL_SIDE)
        return cls(data_uri(small.image), small.width, small.height)


class LossHistory(BaseModel):
    steps: list[int] = []
    losses: dict[str, list[float]] = {}


@dataclass(frozen=True)
class LossChart:
    points: str
    top: str
    last: str
    steps: int


def render_page(
    name: str,
    findings: Findings,
    summary: Summary,
    dataset: Dataset,
    history: LossHistory,
    photos: dict[str, Thumbnail],
    gated: bool = True,
) -> str:
    return render(
        __package__,
        "report.html",
        {"curve_points": curve_points, "placed": placed},
        name=name,
        gated=gated,
        dataset=dataset,
        summary=summary,
        findings=findings,
        baseline=summary.baseline,
        photos=photos,
        losses={key: loss_chart(history.steps, values) for key, values in history.losses.items()},
    )


def curve_points(precision: list[float]) -> str:
    """An SVG polyline in a square of side 100, without the inner points of level stretches."""
    last = len(precision) - 1
    return " ".join(
        f"{100 * i / last:g},{100 - 100 * value:.1f}"
        for i, value in enumerate(precision)
        if i in (0, last) or not precision[i - 1] == value == precision[i + 1]
    )


def loss_chart(steps: list[int], values: list[float]) -> LossChart:
    """Neighbouring steps are averaged, since one batch's loss is mostly noise."""
    parts = np.array_split(np.array([steps, values], float).T, min(len(steps), LOSS_POINTS))
    x, y = np.array([part.mean(axis=0) for part in parts]).T
    top = y.max() or 1
    points = zip(100 * x / max(steps), 100 - 100 * y / top, strict=True)
    line = " ".join(f"{a:.1f},{b:.1f}" for a, b in points)
    return LossChart(line, f"{top:.3g}", f"{y[-1]:.3g}", max(steps))
