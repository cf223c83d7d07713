"""All that the Evaluator learns from the models' answers, and its verdict."""

from pydantic import BaseModel

from shelfsight.evaluation.gate.comparison import Comparison, Served, compare
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.gate.rules import Rule, broken_rules
from shelfsight.evaluation.scoring import naming
from shelfsight.evaluation.scoring.mistakes import Mistakes, find_mistakes
from shelfsight.evaluation.scoring.scoreboard import Scoreboard
from shelfsight.evaluation.scoring.scores import Scores, curves_of, scores_of
from shelfsight.evaluation.scoring.threshold import best_threshold
from shelfsight.storage.recognizer import RecognizerFacts


class LeftOut(BaseModel):
    """How many eval photos do not count, and how many of those each model has trained on."""

    images: int = 0
    by_new: int = 0
    by_served: int = 0


class Findings(Scores, Mistakes):
    images: int
    left_out: LeftOut
    score_threshold: float
    curves: dict[str, list[float]]
    baseline: Comparison | None
    baseline_curves: dict[str, list[float]]
    broken_rules: list[Rule]
    recognizer: RecognizerFacts | None = None
    map50_with_true_names: float | None = None
    new_twins: dict[str, str] = {}  # Those of the recognizer's that the served model did not have.


def judge(
    board: Scoreboard,
    new: Learnt,
    baseline: tuple[Scoreboard, Served] | None,
    left_out: LeftOut,
    options: GateOptions,
    threshold: float | None = None,
) -> Findings:
    """Unless a `threshold` is given, the best one is chosen."""
    images, classes = board.images, board.classes()
    scores, threshold = (
        scores_of(classes),
        best_threshold(images) if threshold is None else threshold,
    )
    shown, true_names = images, None
    if new.is_classifier:  # It gives one answer for each photo, however unsure.
        scores.metrics = naming.accuracy_metrics(images) | scores.metrics
        shown, threshold = naming.first_guesses(board).images, 0.0
    elif new.recognizer and len(new.recognizer.labelled) > 1:
        true_names = naming.map50_with_true_names(board)
    earlier = baseline and baseline[1].learnt.recognizer
    twins = new.recognizer.twins.items() if new.recognizer else ()
    comparison, curves = (
        compare(board, new, *baseline, options, left_out.by_served) if baseline else (None, {})
    )
    return Findings(
        **dict(scores),
        **dict(find_mistakes(shown, threshold)),
        images=len(images),
        left_out=left_out,
        score_threshold=threshold,
        curves=curves_of(classes),
        baseline=comparison,
        baseline_curves=curves,
        broken_rules=broken_rules(
            scores.metrics[naming.main_metric(scores.metrics)], comparison, options
        ),
        recognizer=new.recognizer,
        map50_with_true_names=true_names,
        new_twins={a: b for a, b in twins if not (earlier and earlier.twins.get(a) == b)},
    )
