"""The one definition of the pipeline, for the local runner and for Kubeflow."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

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
from shelfsight.components.recognizer import Recognizer
from shelfsight.components.schema import SchemaGen, statistics_schema
from shelfsight.pipeline.config.beam_args import (
    ask_beam_about,
    component_beam_args,
    runs_in_this_process,
)
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.extension import further_components
from shelfsight.pipeline.history.store import connection_config
from shelfsight.pipeline.library_patches import PHOTOS_PER_BATCH
from shelfsight.pipeline.plan import RunPlan
from shelfsight.pipeline.promotion import Promotion
from shelfsight.pipeline.recipe import RECORD_SOURCES
from shelfsight.support.digests import source_digest
from shelfsight.trainer_module.config import transform_config
from shelfsight.trainer_module.recognizing.config import RecognizerConfig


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
    config, dataset = plan.config, plan.dataset
    labels = config.tfx_workdir.labels_dir(config.name, plan.manifest_digest)
    example_gen = VocExampleGen(labels, source_digest(*RECORD_SOURCES))
    examples = example_gen.outputs["examples"]
    shape = {"class_count": len(dataset.classes), "whole_photos": dataset.whole_photos}
    schema_code = source_digest("components/schema.py", "data/record_keys.py", "data/limits.py")
    schema = SchemaGen(**shape, code=schema_code)
    features = [
        f.name for f in statistics_schema(len(dataset.classes), dataset.whole_photos).feature
    ]
    # TFDV otherwise gathers 1,000 rows, and a row without its photo still keeps that in memory.
    stats_options = tfdv.StatsOptions(
        feature_allowlist=features, desired_batch_size=PHOTOS_PER_BATCH
    )
    statistics = StatisticsGen(examples, stats_options=stats_options)
    validator = ExampleValidator(statistics.outputs["statistics"], schema.outputs["for_statistics"])
    anomaly_gate = AnomalyGate(
        anomalies=validator.outputs["anomalies"], code=source_digest("components/anomaly_gate.py")
    )
    makers, made = [], {"examples": examples}
    if not dataset.whole_photos:
        transform = Transform(
            examples=examples,
            schema=schema.outputs["schema"],
            preprocessing_fn="shelfsight.transforms.preprocessing.preprocessing_fn",
            custom_config=transform_config(plan.training),
            disable_statistics=True,
            disable_analyzer_cache=True,
        )
        trainer = Trainer(
            examples=transform.outputs["transformed_examples"],
            transform_graph=transform.outputs["transform_graph"],
            run_fn="shelfsight.components.trainer.run_fn",
            custom_config=plan.training,
        )
        makers, made = [transform, trainer], made | trainer.outputs
    if plan.recognition.config:
        start = plan.training["checkpoint_dir"] if dataset.whole_photos else ""
        makers.append(_recognizer(config, plan.recognition.config, made, start))
        made |= makers[-1].outputs
    makers[0].add_upstream_node(anomaly_gate)
    read = {"manifest_dir": str(labels), "manifest_sha256": sha256(plan.manifest).hexdigest()}
    gate = _gate(config, plan.recipe, read, **made)
    nodes = [example_gen, schema, statistics, validator, anomaly_gate, *makers, *gate]
    stock = {node.id: node for node in nodes}
    stock["Baseline"].add_upstream_node(makers[-1])  # It is what is served when the model is made.
    return RunPipeline(plan, [*nodes, *further_components(plan.extension, stock)])


def promotion_pipeline(promotion: Promotion) -> RunPipeline:
    """The gate on what an earlier run made, with a new recognizer if the catalogue has changed."""
    kinds = {"examples": "Examples", "model": "Model", "model_run": "ModelRun"}
    nodes = {
        key: Importer(uri, getattr(standard_artifacts, kinds[key])).with_id(kinds[key])
        for key, uri in promotion.uris.items()
    }
    made = {key: importer.outputs["result"] for key, importer in nodes.items()}
    if promotion.recognition.config:
        nodes["recognizer"] = _recognizer(promotion.config, promotion.recognition.config, made)
        made |= nodes["recognizer"].outputs
    gate = _gate(promotion.config, promotion.recipe, {}, **made)
    return RunPipeline(promotion, [*nodes.values(), *gate])


def _recognizer(
    config: RunConfig, settings: RecognizerConfig, made: dict[str, BaseChannel], start: str = ""
) -> BaseNode:
    return Recognizer(
        examples=made["examples"],
        **({"base_model": made["model"]} if "model" in made else {"checkpoint_dir": start}),
        workdir=str(config.tfx_workdir.root),
        model_name=config.name,
        config=settings.model_dump_json(),
        on_beam=not runs_in_this_process(config.beam_args),
    )


def _gate(
    config: RunConfig,
    recipe: str,
    read: dict[str, str],
    examples: BaseChannel,
    model: BaseChannel,
    **logs: BaseChannel,
) -> Iterator[BaseNode]:
    """`logs` holds the Trainer's `model_run`, if there is a Trainer. `read` says where this
    run's own reading of the data lies, whose warnings may be newer than those of the records."""
    workdir, name = config.tfx_workdir, config.name
    yield (baseline := Baseline(workdir, name, recipe))
    served = baseline.outputs["model"]
    cache_dir = str(workdir.embeddings_dir(name))
    yield (evaluator := create_evaluator(examples, model, served, config.gate, cache_dir))
    shared = {"examples": examples, "baseline_model": served, **logs}
    page = report.Report(
        **shared,
        **read,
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
