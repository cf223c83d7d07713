"""A run's results in the artifact types that KFP's UI draws."""

import re
from dataclasses import replace
from pathlib import Path

from kfp.dsl import HTML, ClassificationMetrics, Markdown, Metrics

from shelfsight.data.check.report import render_report
from shelfsight.data.manifest import read_manifest
from shelfsight.evaluation.report import PAGE
from shelfsight.evaluation.report.outcome import OUTCOMES
from shelfsight.kubeflow.compiled_run import CompiledRun
from shelfsight.kubeflow.steps import recorded_run
from shelfsight.pipeline.history.records import RunRecord
from shelfsight.pipeline.scale import scale_of
from shelfsight.storage.files import copy
from shelfsight.storage.push import Verdict


def show_data(run_dir: str, page: HTML) -> None:
    config = CompiledRun.read(run_dir).config
    labels = config.workdir.labels_dir(config.name, recorded_run(config).facts.labels)
    dataset = replace(read_manifest(labels), root=config.data)
    Path(page.path).write_text(
        render_report(dataset, scale_of(config.training, dataset)), encoding="utf-8"
    )


def show_evaluation(
    run_dir: str, metrics: Metrics, confusion: ClassificationMetrics, page: HTML
) -> None:
    config = CompiledRun.read(run_dir).config
    run = recorded_run(config)
    summary = run.summary
    assert summary, "The Report has just run."
    numbers = summary.metrics | summary.model_dump(include={"min_map", "score_threshold"})
    numbers["blessed"] = int(summary.blessed)
    if baseline := summary.baseline:
        numbers["baseline_version"] = baseline.version
        numbers["baseline_map50"] = baseline.metrics["map50"]
    for name, value in numbers.items():
        metrics.log_metric(name, value)
    confusion.log_confusion_matrix(summary.confusion.labels, summary.confusion.matrix)
    report = config.workdir.root / run.outputs["Report.report"].uri / PAGE
    copy(report, Path(page.path))


def show_verdict(run_dir: str, page: Markdown) -> None:
    config = CompiledRun.read(run_dir).config
    Path(page.path).write_text(describe(recorded_run(config).record()), encoding="utf-8")


def describe(run: RunRecord) -> str:
    served = f"Version {run.version} is served." if run.version else "No version is served."
    parts = [f"# {OUTCOMES[run.verdict or Verdict.REFUSED].format(run.model_version)}", served]
    for title, lines in (("Gate", run.reasons), ("Notes", run.notes), ("What to try", run.advice)):
        if lines:
            parts += [f"## {title}", "\n".join(f"- {_plain(line)}" for line in lines)]
    return "\n\n".join(parts) + "\n"


def _plain(text: str) -> str:
    """The sentences hold class names, and the UI renders links and HTML in Markdown."""
    return re.sub(r"[\\`*_\[\]<>!&~|:]", r"\\\g<0>", " ".join(text.split()))
