"""The one definition of the pipeline, for the local runner and for Kubeflow."""

from collections.abc import Iterable, Iterator

import tensorflow_data_validation as tfdv
from tfx.components import ExampleValidator, StatisticsGen, Trainer, Transform
from tfx.dsl.components.base.base_node import BaseNode
from tfx.dsl.components.common.importer import Importer
from tfx.orchestration.pipeline import Pipeline
from tfx.types import BaseChannel, standard_artifacts

from shelfsight.components import report
from shelfsight.components.anomaly_gate import AnomalyGate
from shelfsight.components.baseline import Baseline
from shelfsight.components.evaluator import create_evaluator
from shelfsight.components.example_gen import VocExampleGen
from shelfsight.components.pusher import Pusher
from shelfsight.components.schema import SchemaGen, statistics_schema
from shelfsight.pipeline.config.beam_args import ask_beam_about, component_beam_args
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.extension import further_components
from shelfsight.pipeline.history.store import connection_config
from shelfsight.pipeline.plan import RunPlan
from shelfsight.pipeline.promotion import Promotion
from shelfsight.pipeline.recipe import RECORD_SOURCES
from shelfsight.support.digests import source_digest
from shelfsight.trainer_module.config import transform_config


class RunPipeline(Pipeline):
    """A TFX pipeline that knows what it was made from."""

    def __init__(self, plan: RunPlan | Promotion, components: Iterable[BaseNode]) -> None:
        self.plan, config = plan, plan.config
        if config.beam_args:
            ask_beam_about(config.beam_args)
        super().__init__(
            pipeline_name=config.name,
            # A root for each run: folders are named by execution ids, which a new store repeats.
            pipeline_root=str(config.tfx_workdir.runs_dir(config.name) / config.run_id),
            components=list(components),
            enable_cache=True,
            metadata_connection_config=connection_config(config.workdir),
            beam_pipeline_args=component_beam_args(config.beam_args),
        )


def training_pipeline(plan: RunPlan) -> RunPipeline:
    config, class_count = plan.config, len(plan.dataset.classes)
    labels = config.tfx_workdir.labels_dir(config.name, plan.manifest_digest)
    example_gen = VocExampleGen(labels, source_digest(*RECORD_SOURCES))
    examples = example_gen.outputs["examples"]
    schema_code = source_digest("components/schema.py", "data/record_keys.py", "data/limits.py")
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
        custom_config=transform_config(config.training),
        disable_statistics=True,
        disable_analyzer_cache=True,
    )
    transform.add_upstream_node(anomaly_gate)
    trainer = Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="shelfsight.components.trainer.run_fn",
        custom_config=plan.training,
    )
    gate = _gate(config, plan.recipe, examples, **trainer.outputs)
    nodes = [example_gen, schema, statistics, validator, anomaly_gate, transform, trainer, *gate]
    stock = {node.id: node for node in nodes}
    stock["Baseline"].add_upstream_node(trainer)  # It is what is served when the training ends.
    return RunPipeline(plan, [*nodes, *further_components(plan.extension, stock)])


def promotion_pipeline(promotion: Promotion) -> RunPipeline:
    """The gate alone, on what an earlier run made."""
    importers = {
        key: Importer(promotion.uris[key], getattr(standard_artifacts, kind)).with_id(kind)
        for key, kind in {"examples": "Examples", "model": "Model", "model_run": "ModelRun"}.items()
    }
    made = {key: importer.outputs["result"] for key, importer in importers.items()}
    gate = _gate(promotion.config, promotion.recipe, **made)
    return RunPipeline(promotion, [*importers.values(), *gate])


def _gate(
    config: RunConfig,
    recipe: str,
    examples: BaseChannel,
    model: BaseChannel,
    model_run: BaseChannel,
) -> Iterator[BaseNode]:
    workdir, name = config.tfx_workdir, config.name
    yield (baseline := Baseline(workdir, name, recipe))
    served = baseline.outputs["model"]
    yield (evaluator := create_evaluator(examples, model, served, config.gate))
    shared = {"examples": examples, "model_run": model_run, "baseline_model": served}
    page = report.Report(
        **shared,
        evaluation=evaluator.outputs["evaluation"],
        model_name=name,
        gate_options=config.gate.model_dump_json(),
        code=source_digest(*report.SOURCES),
    )
    yield page
    yield Pusher(
        **shared,
        model=model,
        blessing=evaluator.outputs["blessing"],
        report=page.outputs["report"],
        workdir=str(workdir.root),
        model_name=name,
        recipe=recipe,
        run_id=config.run_id,
        may_push=config.push,
    )
