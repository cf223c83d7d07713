"""The one definition of the pipeline, for the local runner and for Kubeflow."""

from typing import Any

import tensorflow_data_validation as tfdv
from tfx.components import ExampleValidator, StatisticsGen, Trainer, Transform
from tfx.dsl.compiler import compiler, constants
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable.runtime_parameter_utils import substitute_runtime_parameter
from tfx.proto.orchestration import pipeline_pb2

from shelfsight.components.anomaly_gate import AnomalyGate
from shelfsight.components.baseline import Baseline
from shelfsight.components.evaluator import create_evaluator
from shelfsight.components.example_gen import VocExampleGen
from shelfsight.components.pusher import Pusher
from shelfsight.components.recipe import recipe_of, training_digest
from shelfsight.components.report import Report
from shelfsight.components.schema import SchemaGen, statistics_schema
from shelfsight.data.annotation import Dataset
from shelfsight.pipeline.beam_args import ask_beam_about, component_beam_args
from shelfsight.pipeline.config import RunConfig
from shelfsight.pipeline.store import connection_config
from shelfsight.storage.versions import choose_baseline
from shelfsight.support.digests import source_digest
from shelfsight.trainer_module.config import trainer_config, transform_config


def create_pipeline(
    config: RunConfig, dataset: Dataset, training: dict[str, Any] | None = None
) -> Pipeline:
    """`training` is the Trainer's config, or a stand-in. Without it, the weights are fetched."""
    workdir, name, options = config.workdir, config.name, config.training
    training = training or trainer_config(options, dataset, workdir.checkpoints_dir(name))
    class_count = len(dataset.classes)
    schema_code = source_digest("components/schema.py", "data/record_keys.py", "data/limits.py")

    example_gen = VocExampleGen(dataset, config.data_url)
    examples = example_gen.outputs["examples"]
    schema = SchemaGen(class_count=class_count, code=schema_code)
    features = [feature.name for feature in statistics_schema(class_count).feature]
    statistics = StatisticsGen(
        examples, stats_options=tfdv.StatsOptions(feature_allowlist=features)
    )
    validator = ExampleValidator(statistics.outputs["statistics"], schema.outputs["for_statistics"])
    anomaly_gate = AnomalyGate(
        anomalies=validator.outputs["anomalies"], code=source_digest("components/anomaly_gate.py")
    )
    transform = Transform(
        examples=examples,
        schema=schema.outputs["schema"],
        preprocessing_fn="shelfsight.transforms.preprocessing.preprocessing_fn",
        custom_config=transform_config(options),
        disable_statistics=True,
        disable_analyzer_cache=True,
    )
    transform.add_upstream_node(anomaly_gate)
    trainer = Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="shelfsight.trainer_module.run.run_fn",
        custom_config=training,
    )
    model = trainer.outputs["model"]

    shaped_by = training_digest(options, training)
    recipe = recipe_of(dataset.digest, shaped_by)
    baseline = Baseline(workdir, name, choose_baseline(workdir, name, recipe))
    served = baseline.outputs["model"]
    evaluator = create_evaluator(examples, model, served, config.min_map, config.tolerance)
    report = Report(
        examples=examples,
        model=model,
        model_run=trainer.outputs["model_run"],
        evaluation=evaluator.outputs["evaluation"],
        blessing=evaluator.outputs["blessing"],
        baseline_model=served,
        name=name,
        min_map=config.min_map,
        tolerance=config.tolerance,
    )
    pusher = Pusher(
        examples=examples,
        model=model,
        model_run=trainer.outputs["model_run"],
        blessing=evaluator.outputs["blessing"],
        report=report.outputs["report"],
        baseline_model=served,
        workdir=str(workdir.root),
        model_name=name,
        training_digest=shaped_by,
        fine_tuned_from=str(options.fine_tune_from or ""),
        run_id=config.run_id,
    )

    data_steps = [example_gen, schema, statistics, validator, anomaly_gate, transform]
    return Pipeline(
        pipeline_name=name,
        # A root for each run: folders are named by execution ids, which a new store repeats.
        pipeline_root=str(config.run_dir),
        components=[*data_steps, trainer, baseline, evaluator, report, pusher],
        enable_cache=True,
        metadata_connection_config=connection_config(workdir),
        beam_pipeline_args=component_beam_args(config.beam_args),
    )


def compile_run(
    config: RunConfig, dataset: Dataset, training: dict[str, Any] | None = None
) -> pipeline_pb2.Pipeline:
    """The pipeline in the form that launchers take, with the run's id put in."""
    if config.beam_args:
        ask_beam_about(config.beam_args)
    compiled = compiler.Compiler().compile(create_pipeline(config, dataset, training))
    substitute_runtime_parameter(
        compiled, {constants.PIPELINE_RUN_ID_PARAMETER_NAME: config.run_id}
    )
    return compiled
