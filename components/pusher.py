"""The Pusher. TFX's own copies in place, and pushes again what is already served."""

import json
from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model, ModelBlessing, ModelRun, PushedModel
from tfx.utils import path_utils

from shelfsight.components.recipe import recipe_of
from shelfsight.components.report import ModelReport
from shelfsight.data.manifest import read_manifest
from shelfsight.serving.runtime.check import check_in_fresh_process
from shelfsight.storage.paths import place
from shelfsight.storage.push import PUSHED, REFUSED, Candidate, push
from shelfsight.storage.version import ModelVersion, Origin
from shelfsight.storage.workdir import Workdir


@component
def Pusher(
    examples: InputArtifact[Examples],
    model: InputArtifact[Model],
    model_run: InputArtifact[ModelRun],
    blessing: InputArtifact[ModelBlessing],
    report: InputArtifact[ModelReport],
    pushed_model: OutputArtifact[PushedModel],
    workdir: Parameter[str],
    model_name: Parameter[str],
    training_digest: Parameter[str],
    # The cache can't see the watched folder, so the run's id keeps this step out of it.
    run_id: Parameter[str],
    baseline_model: InputArtifact[Model] = None,
    fine_tuned_from: Parameter[str] = "",
) -> None:
    store, verdict = Workdir(place(workdir)), REFUSED
    if blessing.get_int_custom_property("blessed"):
        candidate = Candidate(
            export=place(path_utils.serving_model_dir(model.uri)),
            report=place(report.uri),
            origin=Origin(
                recipe_of(examples.get_string_custom_property("data_digest"), training_digest),
                baseline_model.get_int_custom_property("version") if baseline_model else None,
            ),
            training_images=_training_images(place(examples.uri), fine_tuned_from),
        )
        verdict, version = push(
            candidate,
            store,
            model_name,
            lambda staged: check_in_fresh_process(staged, place(examples.uri)),
        )
        pushed_model.set_int_custom_property("version", version)
        if verdict == PUSHED:
            destination = store.model_dir(model_name) / str(version)
            pushed_model.set_string_custom_property("pushed_version", str(version))
            pushed_model.set_string_custom_property("pushed_destination", str(destination))
    pushed_model.set_int_custom_property("pushed", int(verdict == PUSHED))
    pushed_model.set_string_custom_property("verdict", verdict)
    # For the lineage: without --steps, the Trainer chooses the number.
    history = json.loads((place(model_run.uri) / "history.json").read_bytes())
    pushed_model.set_int_custom_property("steps", max(history["steps"]))
    if served := store.served_version(model_name):
        pushed_model.set_int_custom_property("served_version", served)


def _training_images(examples: Path, fine_tuned_from: str) -> set[str]:
    """All that the model has seen, also through the version that it started from."""
    seen = {image.sha256 for image in read_manifest(examples).images if image.split == "train"}
    if fine_tuned_from:
        seen.update(ModelVersion(place(fine_tuned_from)).training_images())
    return seen
