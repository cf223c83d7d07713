"""The TFX component. It runs no model: the Evaluator's output holds all the numbers."""

import json
from typing import Any

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import path_utils

from shelfsight.components.evaluator import read_failed_rules, read_findings
from shelfsight.components.report.page import render_page
from shelfsight.components.report.photos import read_photos
from shelfsight.components.report.summary import Facts, Served, summarize
from shelfsight.data.manifest import read_manifest
from shelfsight.storage.paths import place
from shelfsight.storage.version import ModelVersion
from shelfsight.support.digests import source_digest

PAGE = "report.html"
SUMMARY = "summary.json"
SOURCES = ("components/report", "data/drawing.py", "support/web_fonts.py")


class ModelReport(types.Artifact):
    TYPE_NAME = "ModelReport"


class ReportSpec(types.ComponentSpec):
    PARAMETERS = {
        "name": ExecutionParameter(type=str),
        "min_map": ExecutionParameter(type=float),
        "tolerance": ExecutionParameter(type=float),
        "code": ExecutionParameter(type=str),
    }
    INPUTS = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
        "model_run": ChannelParameter(type=standard_artifacts.ModelRun),
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
        "baseline_model": ChannelParameter(type=standard_artifacts.Model, optional=True),
    }
    OUTPUTS = {"report": ChannelParameter(type=ModelReport)}


class Executor(base_executor.BaseExecutor):
    def Do(
        self,
        input_dict: dict[str, list[types.Artifact]],
        output_dict: dict[str, list[types.Artifact]],
        exec_properties: dict[str, Any],
    ) -> None:
        inputs = {key: artifacts[0] for key, artifacts in input_dict.items() if artifacts}
        evaluation = inputs["evaluation"].uri
        facts = Facts(
            name=exec_properties["name"],
            min_map=exec_properties["min_map"],
            tolerance=exec_properties["tolerance"],
            blessed=bool(inputs["blessing"].get_int_custom_property("blessed")),
            failed_rules=read_failed_rules(evaluation),
            findings=read_findings(evaluation),
            dataset=read_manifest(place(inputs["examples"].uri)),
            history=json.loads((place(inputs["model_run"].uri) / "history.json").read_bytes()),
            served=_served(inputs["baseline_model"]) if "baseline_model" in inputs else None,
        )
        summary = summarize(facts)
        photos = read_photos(
            artifact_utils.get_split_uri(input_dict["examples"], "eval"),
            {image["file"] for image in facts.findings["worst_images"]},
        )
        [report] = output_dict["report"]
        folder = place(report.uri)
        (folder / PAGE).write_text(render_page(facts, summary, photos), "utf-8")
        (folder / SUMMARY).write_text(json.dumps(summary, indent=1, ensure_ascii=False), "utf-8")
        report.set_string_custom_property("summary", json.dumps(summary))


class Report(base_component.BaseComponent):
    """Writes report.html and summary.json, for a refused model too."""

    SPEC_CLASS = ReportSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(
        self,
        examples: types.BaseChannel,
        model: types.BaseChannel,
        model_run: types.BaseChannel,
        evaluation: types.BaseChannel,
        blessing: types.BaseChannel,
        baseline_model: types.BaseChannel | None,
        name: str,
        min_map: float,
        tolerance: float,
    ) -> None:
        spec = ReportSpec(
            examples=examples,
            model=model,
            model_run=model_run,
            evaluation=evaluation,
            blessing=blessing,
            baseline_model=baseline_model,
            name=name,
            min_map=float(min_map),
            tolerance=float(tolerance),
            code=source_digest(*SOURCES),
            report=types.Channel(type=ModelReport),
        )
        super().__init__(spec)


def _served(baseline: types.Artifact) -> Served:
    seen = ModelVersion(place(path_utils.serving_model_dir(baseline.uri))).training_images()
    return Served(baseline.get_int_custom_property("version"), seen)
