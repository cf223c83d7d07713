"""TFX's own Evaluator, with the gate's two rules as TFMA thresholds."""

import json
from typing import Any

import tensorflow_model_analysis as tfma
from tfx.components import Evaluator
from tfx.types import BaseChannel

from shelfsight.components import inference, map_metric
from shelfsight.storage.version import DEFAULT_SIGNATURE
from shelfsight.support.digests import source_digest

SOURCES = (
    *("evaluation/scoring", "components/inference.py", "components/map_metric.py"),
    *("storage/version.py", "serving/runtime"),
)


def create_evaluator(
    examples: BaseChannel,
    model: BaseChannel,
    baseline_model: BaseChannel | None,
    min_map: float,
    tolerance: float,
) -> Evaluator:
    """While `baseline_model` holds nothing, the floor alone decides."""
    floor = {"value_threshold": {"lower_bound": {"value": min_map}}}
    no_worse = {
        "change_threshold": {"direction": "HIGHER_IS_BETTER", "absolute": {"value": -tolerance}}
    }
    metrics = [_metric(map_metric.MAP50, floor), _metric(map_metric.COMPARED_MAP50, no_worse)]
    return Evaluator(
        examples=examples,
        model=model,
        baseline_model=baseline_model,
        module_path=inference.__name__,
        eval_config=tfma.EvalConfig(
            model_specs=[{"signature_name": DEFAULT_SIGNATURE, "model_type": "tf_generic"}],
            metrics_specs=[{"metrics": metrics}],
        ),
    )


def _metric(name: str, threshold: dict[str, Any]) -> tfma.MetricConfig:
    return tfma.MetricConfig(
        module=map_metric.__name__,
        class_name=map_metric.MeanAveragePrecision.__name__,
        config=json.dumps({"name": name, "code": source_digest(*SOURCES)}),
        threshold=threshold,
    )


def read_findings(evaluation_uri: str) -> dict[str, Any]:
    [overall] = tfma.load_metrics(evaluation_uri)
    values = {entry.key.name: entry.value for entry in overall.metric_keys_and_values}
    return json.loads(values[map_metric.FINDINGS].bytes_value)


def read_failed_rules(evaluation_uri: str) -> set[str]:
    """The metrics whose thresholds TFMA found not to be met."""
    slices = tfma.load_validation_result(evaluation_uri).metric_validations_per_slice
    return {failure.metric_key.name for checked in slices for failure in checked.failures}
