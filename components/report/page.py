"""The report as one HTML file with no script. Charts are SVG, so the browser draws all names."""

from typing import Any

import jinja2
import numpy as np

from shelfsight.components.report.photos import Photo
from shelfsight.components.report.summary import Facts
from shelfsight.data.annotation import Box
from shelfsight.support.phrases import counted
from shelfsight.support.web_fonts import font_face_rules

LOSS_POINTS = 120
MOST_MIX_UPS = 5


def render_page(facts: Facts, summary: dict[str, Any], photos: dict[str, Photo]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shelfsight.components.report"),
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
    history = facts.history
    page = environment.get_template("report.html").render(
        facts=facts,
        summary=summary,
        findings=facts.findings,
        baseline=facts.findings["baseline"],
        photos=photos,
        mix_ups=mix_ups(**facts.findings["confusion"]),
        losses={name: loss_chart(history["steps"], v) for name, v in history["losses"].items()},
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


def loss_chart(steps: list[int], values: list[float]) -> dict[str, Any]:
    """Neighbouring steps are averaged, since one batch's loss is mostly noise."""
    parts = np.array_split(np.array([steps, values], float).T, min(len(steps), LOSS_POINTS))
    x, y = np.array([part.mean(axis=0) for part in parts]).T
    top = y.max() or 1
    points = zip(100 * x / max(steps), 100 - 100 * y / top, strict=True)
    return {
        "points": " ".join(f"{a:.1f},{b:.1f}" for a, b in points),
        "top": f"{top:.3g}",
        "last": f"{y[-1]:.3g}",
        "steps": max(steps),
    }


def mix_ups(labels: list[str], matrix: list[list[int]]) -> list[tuple[int, str, str]]:
    """The commonest cases of one class taken for another: count, labelled, detected."""
    classes = range(len(labels) - 1)
    cases = [(matrix[r][c], labels[r], labels[c]) for r in classes for c in classes if r != c]
    return sorted((case for case in cases if case[0]), key=lambda case: -case[0])[:MOST_MIX_UPS]


def placed(box: Box, photo: Photo) -> str:
    """CSS that lays a box over its photo, at whatever size that is shown."""
    left, top, right, bottom = np.divide(box, [photo.width, photo.height] * 2)
    return f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%}"
