"""All that the Evaluator learns from the models' answers, and its verdict."""

from pydantic import BaseModel

from shelfsight.evaluation.gate.comparison import Comparison, Served, compare
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.gate.rules import Rule, broken_rules
from shelfsight.evaluation.scoring.mistakes import Mistakes, find_mistakes
from shelfsight.evaluation.scoring.scoreboard import Scoreboard
from shelfsight.evaluation.scoring.scores import Scores, curves_of, scores_of
from shelfsight.evaluation.scoring.threshold import best_threshold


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


def judge(
    board: Scoreboard,
    new: Learnt,
    baseline: tuple[Scoreboard, Served] | None,
    left_out: LeftOut,
    options: GateOptions,
) -> Findings:
    images, classes = board.images, board.classes()
    scores, threshold = scores_of(classes), best_threshold(images)
    comparison, curves = (
        compare(board, new, *baseline, options, left_out.by_served) if baseline else (None, {})
    )
    return Findings(
        **dict(scores),
        **dict(find_mistakes(images, threshold)),
        images=len(images),
        left_out=left_out,
        score_threshold=threshold,
        curves=curves_of(classes),
        baseline=comparison,
        baseline_curves=curves,
        broken_rules=broken_rules(scores.metrics["map50"], comparison, options),
    )
