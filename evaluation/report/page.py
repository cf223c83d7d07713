"""The report as one HTML file with no script. Charts are SVG, so the browser draws all names."""

from dataclasses import dataclass

import jinja2
import numpy as np
from pydantic import BaseModel

from shelfsight.data.annotation import Box, Dataset
from shelfsight.evaluation.findings import Findings
from shelfsight.evaluation.report.summary import Summary
from shelfsight.support.phrases import counted
from shelfsight.support.web_fonts import font_face_rules

LOSS_POINTS = 120


@dataclass(frozen=True)
class Thumbnail:
    uri: str
    width: int  # Of the original, which is the scale of its boxes.
    height: int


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
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shelfsight.evaluation.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=counted,
        score="{:.3f}".format,
        percent="{:.0%}".format,
        curve_points=curve_points,
        placed=placed,
    )
    page = environment.get_template("report.html").render(
        name=name,
        dataset=dataset,
        summary=summary,
        findings=findings,
        baseline=summary.baseline,
        photos=photos,
        losses={key: loss_chart(history.steps, values) for key, values in history.losses.items()},
    )
    return page.replace("<style>", f"<style>{font_face_rules(page)}", 1)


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


def placed(box: Box, photo: Thumbnail) -> str:
    """CSS that lays a box over its photo, at whatever size that is shown."""
    left, top, right, bottom = np.divide(box, [photo.width, photo.height] * 2)
    return f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%}"
