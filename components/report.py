"""The Report. It runs no model: the Evaluator's output holds all the numbers."""

import json
from collections import defaultdict
from itertools import islice

from tfx import types
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model, ModelEvaluation, ModelRun

from shelfsight.components.evaluator import read_findings
from shelfsight.components.records import read_records
from shelfsight.data.annotation import Dataset
from shelfsight.data.drawing import cut_out, data_uri
from shelfsight.data.images import open_upright
from shelfsight.data.manifest import read_manifest
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.report import PAGE, PICTURES, SUMMARY
from shelfsight.evaluation.report.page import LossHistory, Thumbnail, render_page
from shelfsight.evaluation.report.summary import summarize
from shelfsight.storage.paths import place

SOURCES = (
    *("components/report.py", "evaluation/report", "data/drawing.py"),
    *("support/templates", "support/pages.py", "support/web_fonts.py"),
)
PICTURE_SIDE = 160


class ModelReport(types.Artifact):
    TYPE_NAME = "ModelReport"


@component
def Report(
    examples: InputArtifact[Examples],
    evaluation: InputArtifact[ModelEvaluation],
    report: OutputArtifact[ModelReport],
    model_name: Parameter[str],
    gate_options: Parameter[str],
    code: Parameter[str],
    baseline_model: InputArtifact[Model] = None,
    model_run: InputArtifact[ModelRun] = None,
    manifest_dir: Parameter[str] = "",
    manifest_sha256: Parameter[str] = "",  # For the cache.
) -> None:
    """Writes the page and the summary, for a refused model too."""
    findings = read_findings(evaluation.uri)
    dataset = read_manifest(place(manifest_dir or examples.uri))
    if findings.baseline:
        findings.baseline.version = baseline_model.get_int_custom_property("version")
    history, options = (
        read_losses(model_run),
        GateOptions.model_validate_json(gate_options),
    )
    summary = summarize(findings, options, dataset.classes, max(history.steps, default=None))
    photos = _thumbnails(examples.uri, {image.file for image in findings.worst_images})
    page = render_page(model_name, findings, summary, dataset, history, photos)
    (place(report.uri) / PAGE).write_text(page, "utf-8")
    (place(report.uri) / SUMMARY).write_text(summary.model_dump_json(indent=1), "utf-8")
    (place(report.uri) / PICTURES).write_text(json.dumps(_class_pictures(examples.uri, dataset)))
    report.set_string_custom_property("summary", summary.model_dump_json())


def read_losses(model_run: ModelRun | None) -> LossHistory:
    """A classifier has none, and a `run_fn` of the user's need not write them."""
    if model_run and (file := place(model_run.uri) / "history.json").exists():
        return LossHistory.model_validate_json(file.read_bytes())
    return LossHistory()


def _thumbnails(examples_uri: str, files: set[str]) -> dict[str, Thumbnail]:
    wanted = (record for record in read_records(examples_uri, "eval") if record.file in files)
    return {record.file: Thumbnail.of(record.content) for record in islice(wanted, len(files))}


def _class_pictures(examples_uri: str, dataset: Dataset) -> dict[str, str]:
    """Each class's largest training box, for the web app's page of products."""
    boxes = [(item, image) for image in dataset.only("train").images for item in image.objects]
    boxes.sort(key=lambda pair: (not pair[0].difficult, pair[0].area))
    wanted = defaultdict(list)
    for item, image in {item.name: (item, image) for item, image in boxes}.values():
        wanted[image.record_name].append(item)
    pictures: dict[str, str] = {}
    for record in islice(
        (r for r in read_records(examples_uri, "train") if r.file in wanted), len(wanted)
    ):
        photo = open_upright(record.content)
        pictures |= {
            o.name: data_uri(cut_out(photo, o.box, PICTURE_SIDE)[0]) for o in wanted[record.file]
        }
    return pictures
