"""Our scores and the gate as a TFMA metric. TFMA's own mAP has no `difficult`, and fails with a
baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
import tensorflow_model_analysis as tfma

from shelfsight.components.inference import ANSWERS, Answers
from shelfsight.evaluation.findings import LeftOut, judge
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.versions import as_served, learnt_by
from shelfsight.storage.paths import place
from shelfsight.storage.version import ModelVersion

PASSES = "passes_gate"
COMPARED_MAP50 = "map50_compared"
"""On the classes that both models know. Exists only when there is a served model."""
FINDINGS = "findings"
"""JSON with all that the report shows, so that no model runs twice."""

BASELINE = tfma.constants.BASELINE_KEY


class Gate(tfma.metrics.Metric):
    """`options` is JSON. `code` is there for the Evaluator's cache key, and `cache_dir` for the
    extractor, which can be told nothing else."""

    def __init__(
        self, name: str = PASSES, options: str = "{}", code: str = "", cache_dir: str = ""
    ) -> None:
        super().__init__(_computations, name=name, options=options, code=code, cache_dir=cache_dir)


def _computations(
    name: str, options: str, code: str, cache_dir: str, model_names: list[str]
) -> list[Any]:
    # One computation for both models, because what is compared depends on both.
    keys = [tfma.metrics.MetricKey(name, model_name=model) for model in model_names]
    return [tfma.metrics.MetricComputation(keys, [_TakeAnswers()], JudgeModels(options))]


class _TakeAnswers(tfma.metrics.Preprocessor):
    def process(self, extracts: tfma.Extracts) -> Iterator[Answers]:
        yield from extracts[ANSWERS]


@dataclass
class Tally:
    folders: dict[str, str] = field(default_factory=dict)  # By model name.
    boards: dict[str, Scoreboard] = field(default_factory=dict)
    left_out: list[frozenset[str]] = field(default_factory=list)  # Who trained on each such photo.

    def board(self, model: str) -> Scoreboard:
        return self.boards.setdefault(model, Scoreboard())


class JudgeModels(beam.CombineFn):
    def __init__(self, options: str) -> None:
        self._options = options

    def create_accumulator(self) -> Tally:
        return Tally()

    def add_input(self, tally: Tally, answers: Answers) -> Tally:
        tally.folders = answers.folders
        if answers.trained_on_by:
            tally.left_out.append(answers.trained_on_by)
        for model, found in answers.found.items():
            tally.board(model).add_arrays(answers.truth, found, answers.file)
        return tally

    def merge_accumulators(self, tallies: Iterable[Tally]) -> Tally:
        merged = Tally()
        for tally in tallies:
            merged.folders |= tally.folders
            merged.left_out += tally.left_out
            for model, board in tally.boards.items():
                merged.board(model).merge(board)
        return merged

    def extract_output(self, tally: Tally) -> dict[tfma.metrics.MetricKey, float | str]:
        versions = {model: ModelVersion(place(folder)) for model, folder in tally.folders.items()}
        [new], served = set(versions) - {BASELINE}, versions.get(BASELINE)
        findings = judge(
            tally.board(new),
            learnt_by(versions[new]),
            (tally.board(BASELINE), as_served(served)) if served else None,
            LeftOut(
                images=len(tally.left_out),
                by_new=sum(new in models for models in tally.left_out),
                by_served=sum(BASELINE in models for models in tally.left_out),
            ),
            GateOptions.model_validate_json(self._options),
        )
        own: dict[str, float | str] = {
            **findings.metrics,
            **{f"map_{size}": value for size, value in findings.sizes.items()},
            PASSES: float(not findings.broken_rules),
            FINDINGS: findings.model_dump_json(),
        }
        values = {new: own}
        if baseline := findings.baseline:
            own[COMPARED_MAP50] = baseline.compared["new"]
            values[BASELINE] = {**baseline.metrics, COMPARED_MAP50: baseline.compared["served"]}
        return {
            tfma.metrics.MetricKey(name, model_name=model): value
            for model, named in values.items()
            for name, value in named.items()
        }
