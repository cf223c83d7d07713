"""TFX's own Evaluator. The gate's verdict is a TFMA metric, with a threshold on it."""

import json

import tensorflow_model_analysis as tfma
from tfx.components import Evaluator
from tfx.types import BaseChannel

from shelfsight.components import inference, map_metric
from shelfsight.evaluation.findings import Findings
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.storage.version import DEFAULT_SIGNATURE
from shelfsight.support.digests import source_digest

SOURCES = (
    *("components/inference.py", "components/map_metric.py", "serving/runtime"),
    *("evaluation/scoring", "evaluation/gate", "evaluation/findings.py", "evaluation/versions.py"),
    *(
        "data/images.py",
        "storage/version.py",
        "storage/recognizer.py",
        "data/training_photos.py",
        "data/splits/repeats.py",
    ),
)


def create_evaluator(
    examples: BaseChannel,
    model: BaseChannel,
    baseline_model: BaseChannel | None,
    options: GateOptions,
    cache_dir: str = "",
) -> Evaluator:
    """While `baseline_model` holds nothing, the floor alone decides.

    `cache_dir` keeps the embeddings of eval crops.
    """
    settings = {"options": options.model_dump_json(), "code": source_digest(*SOURCES)}
    settings["cache_dir"] = cache_dir
    gate = tfma.MetricConfig(
        module=map_metric.__name__,
        class_name=map_metric.Gate.__name__,
        config=json.dumps({"name": map_metric.PASSES, **settings}),
        threshold={"value_threshold": {"lower_bound": {"value": 1}}},
    )
    return Evaluator(
        examples=examples,
        model=model,
        baseline_model=baseline_model,
        module_path=inference.__name__,
        eval_config=tfma.EvalConfig(
            model_specs=[{"signature_name": DEFAULT_SIGNATURE, "model_type": "tf_generic"}],
            metrics_specs=[{"metrics": [gate]}],
        ),
    )


def read_findings(evaluation_uri: str) -> Findings:
    [overall] = tfma.load_metrics(evaluation_uri)
    values = {entry.key.name: entry.value for entry in overall.metric_keys_and_values}
    return Findings.model_validate_json(values[map_metric.FINDINGS].bytes_value)
