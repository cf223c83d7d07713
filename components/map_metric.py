"""Our mAP as a TFMA metric. TFMA's own has no `difficult`, and fails with a baseline."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
import tensorflow_model_analysis as tfma

from shelfsight.components.inference import ANSWERS, Answer
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.findings import describe_baseline, describe_model

MAP50 = "map50"
COMPARED_MAP50 = "map50_compared"
"""On the classes that the served model knows. Exists only when there is a served model."""
FINDINGS = "findings"
"""JSON with all that the report shows, so that no model runs twice."""

BASELINE = tfma.constants.BASELINE_KEY


class MeanAveragePrecision(tfma.metrics.Metric):
    """`name` picks the value that a threshold is for. TFMA computes them all once.

    `code` is only there to be part of the Evaluator's cache key.
    """

    def __init__(self, name: str = MAP50, code: str = "") -> None:
        super().__init__(_computations, name=name, code=code)


def _computations(name: str, code: str, model_names: list[str]) -> list[Any]:
    # One computation for both models, because which classes are compared depends on both.
    keys = [tfma.metrics.MetricKey(MAP50, model_name=model) for model in model_names]
    return [tfma.metrics.MetricComputation(keys, [_TakeAnswers()], ScoreModels())]


class _TakeAnswers(tfma.metrics.Preprocessor):
    def process(self, extracts: tfma.Extracts) -> Iterator[Answer]:
        yield from extracts[ANSWERS]


@dataclass
class Tally:
    """By model name."""

    boards: dict[str, Scoreboard] = field(default_factory=dict)
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)


class ScoreModels(beam.CombineFn):
    def create_accumulator(self) -> Tally:
        return Tally()

    def add_input(self, tally: Tally, answer: Answer) -> Tally:
        board = tally.boards.setdefault(answer.model_name, Scoreboard())
        board.add_arrays(answer.truth, answer.found, answer.file)
        tally.classes[answer.model_name] = answer.model_classes
        return tally

    def merge_accumulators(self, tallies: Iterable[Tally]) -> Tally:
        merged = Tally()
        for tally in tallies:
            merged.classes |= tally.classes
            for model, board in tally.boards.items():
                merged.boards.setdefault(model, Scoreboard()).merge(board)
        return merged

    def extract_output(self, tally: Tally) -> dict[tfma.metrics.MetricKey, float | str]:
        [new] = set(tally.boards) - {BASELINE}
        findings = describe_model(tally.boards[new])
        findings["baseline"] = None
        values = {new: findings["metrics"] | {f"map_{k}": v for k, v in findings["sizes"].items()}}
        if BASELINE in tally.boards:
            findings["baseline"] = baseline = describe_baseline(
                tally.boards[new],
                tally.classes[new],
                tally.boards[BASELINE],
                tally.classes[BASELINE],
            )
            values[new][COMPARED_MAP50] = baseline["compared"]["new"]
            values[BASELINE] = baseline["metrics"] | {
                COMPARED_MAP50: baseline["compared"]["served"]
            }
        values[new][FINDINGS] = json.dumps(findings)
        return {
            tfma.metrics.MetricKey(name, model_name=model): value
            for model, named in values.items()
            for name, value in named.items()
        }
