"""The Pusher. TFX's own copies in place, and pushes again what is already served."""

from functools import partial
from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model, ModelBlessing, ModelRun, PushedModel
from tfx.utils import path_utils

from shelfsight.components.records import read_records
from shelfsight.components.report import ModelReport, read_losses
from shelfsight.evaluation.report import PAGE, SUMMARY
from shelfsight.evaluation.report.outcome import with_outcome
from shelfsight.evaluation.report.summary import Summary
from shelfsight.serving.runtime.check import check_in_fresh_process
from shelfsight.storage.paths import place
from shelfsight.storage.push import Candidate, Verdict, known_as, push
from shelfsight.storage.version import ModelVersion, Origin
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import ShelfsightError


@component
def Pusher(
    examples: InputArtifact[Examples],
    model: InputArtifact[Model],
    blessing: InputArtifact[ModelBlessing],
    report: InputArtifact[ModelReport],
    pushed_model: OutputArtifact[PushedModel],
    workdir: Parameter[str],
    model_name: Parameter[str],
    recipe: Parameter[str],
    # The cache can't see the watched folder, so the run's id keeps this step out of it.
    run_id: Parameter[str],
    may_push: Parameter[bool],
    baseline_model: InputArtifact[Model] = None,
    model_run: InputArtifact[ModelRun] = None,
) -> None:
    store, evaluation = Workdir(place(workdir)), (place(report.uri) / SUMMARY).read_bytes()
    page = partial(with_outcome, (place(report.uri) / PAGE).read_text("utf-8"), run_id)
    baseline = baseline_model.get_int_custom_property("version") if baseline_model else None
    candidate = Candidate(
        export=ModelVersion(place(path_utils.serving_model_dir(model.uri))),
        origin=Origin(recipe, baseline, run_id),
        threshold=Summary.model_validate_json(evaluation).score_threshold,
        evaluation=evaluation,
        report=partial(page, Verdict.PUSHED),
    )
    verdict: Verdict
    version: int | None
    if not blessing.get_int_custom_property("blessed"):
        verdict, version = Verdict.REFUSED, None
    elif may_push:
        verdict, version = push(candidate, store, model_name, partial(_check, examples.uri))
    else:
        verdict, version = known_as(candidate, store, model_name) or (Verdict.HELD, None)

    (place(pushed_model.uri) / PAGE).write_text(page(verdict, version), "utf-8")
    (place(pushed_model.uri) / SUMMARY).write_bytes(evaluation)
    pushed_model.set_string_custom_property("verdict", verdict.value)
    pushed_model.set_string_custom_property("report", PAGE)
    numbers = {
        "pushed": int(verdict == Verdict.PUSHED),
        "version": version,
        "served_version": store.served_version(model_name),
        # For the lineage: without --steps, the Trainer chooses the number.
        "steps": max(read_losses(model_run).steps, default=None),
    }
    for key, number in numbers.items():
        if number is not None:
            pushed_model.set_int_custom_property(key, number)
    if verdict == Verdict.PUSHED:
        destination = store.model_dir(model_name) / str(version)
        pushed_model.set_string_custom_property("pushed_version", str(version))
        pushed_model.set_string_custom_property("pushed_destination", str(destination))


def _check(examples_uri: str, staged: Path) -> None:
    try:
        check_in_fresh_process(staged, next(read_records(examples_uri, "eval")).content)
    except ShelfsightError as error:
        raise ShelfsightError(
            f"The model failed its test request, so it was not pushed: {error}"
        ) from error
