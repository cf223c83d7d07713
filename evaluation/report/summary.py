"""A verdict with its numbers and sentences: summary.json, and a version's evaluation.json."""

from collections.abc import Collection

from shelfsight.evaluation.findings import Findings, LeftOut
from shelfsight.evaluation.gate.comparison import Comparison
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.report import sentences
from shelfsight.evaluation.scoring.counting import CountError
from shelfsight.evaluation.scoring.mistakes import Confusion, Counts
from shelfsight.evaluation.scoring.scores import Scores


class Summary(Scores):
    blessed: bool
    reasons: list[str]
    advice: list[str]
    notes: list[str]
    min_map: float
    tolerance: float
    drop_class: tuple[str, ...] = ()
    replace: bool = False
    images: int
    left_out: LeftOut = LeftOut()
    score_threshold: float
    at_threshold: Counts
    count_error: CountError | None = None
    confusion: Confusion
    baseline: Comparison | None


def summarize(
    findings: Findings, options: GateOptions, classes: Collection[str], steps: int | None
) -> Summary:
    """`classes` are those of the data, and `steps` is how long the model trained, if known."""
    copied = {key: value for key, value in findings if key in Summary.model_fields}
    return Summary(
        blessed=not findings.broken_rules,
        reasons=sentences.reasons(findings, options),
        advice=list(sentences.advice(findings, options, steps)),
        notes=list(sentences.notes(findings, classes)),
        **dict(options),
        **copied,
    )
