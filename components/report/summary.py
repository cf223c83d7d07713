"""Puts the Evaluator's verdict into sentences. It decides nothing itself."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from shelfsight.components.map_metric import COMPARED_MAP50, MAP50
from shelfsight.data.annotation import Dataset
from shelfsight.data.reading.requirements import TRUSTED_EVAL_IMAGES
from shelfsight.support.phrases import counted, listed

LARGE_FALL = 0.1
HARDLY_FOUND = 0.1
ENOUGH_STEPS = 1000  # The least that is worth suggesting.

_COPIED = ("metrics", "score_threshold", "classes", "confusion", "images", "sizes", "at_threshold")


@dataclass(frozen=True)
class Served:
    version: int
    training_images: frozenset[str]  # Their SHA-256 digests.


@dataclass(frozen=True)
class Facts:
    name: str
    min_map: float
    tolerance: float
    blessed: bool
    failed_rules: set[str]
    findings: dict[str, Any]  # See evaluation/scoring/findings.py.
    dataset: Dataset
    history: dict[str, Any]
    served: Served | None

    @property
    def leaked_images(self) -> int:
        """How many eval images the served model was trained on."""
        seen = self.served.training_images if self.served else frozenset()
        return sum(image.split == "eval" and image.sha256 in seen for image in self.dataset.images)

    @property
    def ap50(self) -> dict[str, float]:
        return {name: scores["ap50"] for name, scores in self.findings["classes"].items()}


def summarize(facts: Facts) -> dict[str, Any]:
    rules = {MAP50: _floor_reason(facts)}
    notes, baseline = list(_model_notes(facts)), None
    if facts.served:
        version, found = facts.served.version, facts.findings["baseline"]
        baseline = {"version": version, "leaked_images": facts.leaked_images} | found
        del baseline["curves"]
        rules[COMPARED_MAP50] = _comparison_reason(facts, version)
        notes = [*_comparison_notes(facts, version), *notes]
    return {
        "blessed": facts.blessed,
        "reasons": [
            rules[rule] for rule in sorted(rules, key=lambda r: r not in facts.failed_rules)
        ],
        "advice": [] if facts.blessed else list(_advice(facts)),
        "notes": notes,
        "min_map": facts.min_map,
        "tolerance": facts.tolerance,
        "baseline": baseline,
        **{key: facts.findings[key] for key in _COPIED},
    }


def _floor_reason(facts: Facts) -> str:
    score = _against(facts.findings["metrics"]["map50"], facts.min_map)
    verb = "is below" if MAP50 in facts.failed_rules else "reaches"
    return f"Its score (map50) of {score} {verb} the minimum of {facts.min_map:g}."


def _comparison_reason(facts: Facts, version: int) -> str:
    baseline = facts.findings["baseline"]
    if not baseline["ap50"]:
        return f"It can't be compared with version {version}, which knows none of these classes."
    new, served = baseline["compared"]["new"], baseline["compared"]["served"]
    scores = f"{new:.3f} against {served:.3f} for version {version}, the one being served"
    start = "On the same photos"
    if baseline["added"]:
        start += f" and the {counted(len(baseline['ap50']), 'class')} that both models know"
    if new >= served:
        return f"{start}, it scores {scores}."
    verb = "more than" if COMPARED_MAP50 in facts.failed_rules else "within"
    return (
        f"{start}, it scores {scores}. The drop of {_against(served - new, facts.tolerance)}"
        f" is {verb} the tolerance of {facts.tolerance:g}."
    )


def _advice(facts: Facts) -> Iterator[str]:
    steps = max(facts.history["steps"])
    more = max(2 * steps, ENOUGH_STEPS)
    yield f"Train for longer: this run had {counted(steps, 'step')}; try --steps {more}."
    if facts.served and COMPARED_MAP50 in facts.failed_rules:
        yield f"Check the photos and labels of what fell most: {_falls(facts, 0)}."
        if facts.leaked_images:
            yield "Keep the photos that the served model was trained on out of the eval split."
        else:
            yield f"Start from the served model, with --fine-tune-from {facts.served.version}."
        compared = facts.findings["baseline"]["compared"]
        enough = min(math.floor(100 * (compared["served"] - compared["new"]) + 1.5) / 100, 1)
        yield f"To accept the drop, run again with --tolerance {enough:g}."
    if MAP50 in facts.failed_rules:
        weak = [name for name, ap in _rising(facts.ap50.items()) if ap < facts.min_map]
        yield f"Add photos of the weakest classes, and check their labels: {listed(weak)}."
        yield "To accept this score, lower --min-map."


def _comparison_notes(facts: Facts, version: int) -> Iterator[str]:
    baseline = facts.findings["baseline"]
    if facts.leaked_images:
        yield (
            f"Version {version} was trained on {facts.leaked_images} of the"
            f" {counted(facts.findings['images'], 'photo')} now in the eval split,"
            " so its score here is likely too high, as is that of a model fine-tuned from it."
        )
    if baseline["added"]:
        yield f"New since version {version}, and not compared: {listed(baseline['added'])}."
    if renamed := [f"{old} → {new}" for old, new in baseline["renamed"].items()]:
        yield (
            f"Compared as renamed, because version {version} finds them under the old name:"
            f" {listed(renamed)}. A loss on these counts; a gain does not."
        )
    if baseline["removed"]:
        yield f"Known to version {version} but not to this model: {listed(baseline['removed'])}."
    if facts.blessed and (falls := _falls(facts, LARGE_FALL)):
        yield f"Clearly worse than version {version} on: {falls}."


def _model_notes(facts: Facts) -> Iterator[str]:
    if unscored := [name for name in facts.dataset.classes if name not in facts.ap50]:
        yield f"Not scored, for lack of a box in the eval split: {listed(unscored)}."
    weak = [name for name, ap in facts.ap50.items() if ap < HARDLY_FOUND]
    if facts.blessed and weak:
        yield f"The model hardly ever finds: {listed(weak)}."
    if (images := facts.findings["images"]) < TRUSTED_EVAL_IMAGES:
        yield f"With only {counted(images, 'photo')} in the eval split, the scores are rough."


def _falls(facts: Facts, more_than: float) -> str:
    new, served = facts.ap50, facts.findings["baseline"]["ap50"]
    changes = _rising((name, new[name] - before) for name, before in served.items())
    return listed([f"{n} ({served[n]:.2f} to {new[n]:.2f})" for n, c in changes if -c > more_than])


def _rising(values: Iterable[tuple[str, float]]) -> list[tuple[str, float]]:
    return sorted(values, key=lambda pair: pair[1])


def _against(value: float, limit: float) -> str:
    """Three decimals, or more where rounding would put the value on the limit's other side."""
    for decimals in range(3, 9):
        shown = round(value, decimals)
        if (shown < limit, shown > limit) == (value < limit, value > limit):
            return f"{value:.{decimals}f}"
    return f"{value:.3f}"
