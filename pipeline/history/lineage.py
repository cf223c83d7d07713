"""Where a pushed version came from."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.pipeline.history.records import (
    CodeOrigin,
    DataOrigin,
    Lineage,
    RecognizerOrigin,
    StoredArtifact,
)
from shelfsight.pipeline.history.run import Run
from shelfsight.pipeline.history.runs import open_history
from shelfsight.pipeline.history.store import properties
from shelfsight.storage.catalog import Catalog
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError


def read_lineage(workdir: Workdir, name: str | None, version: int) -> Lineage:
    with open_history(workdir) as history:
        name = history.choose_name(name)
        folder = workdir.find_version(name, version)
        files = ModelVersion(folder) if folder else None
        run = run_of_version(history.runs(name), name, version, files)
        trained = history.training_of(run)
    record, summary = run.record(), run.summary
    assert summary, "The Pusher follows the Report."
    examples = trained.output_properties("VocExampleGen.examples")
    facts = RecognizerFacts.of(files) if files else None
    recognizer = RecognizerOrigin(facts.weights, Catalog.of(files).counts()) if facts else None
    training: dict[str, Any] = (
        {"classes": facts.labelled, "weights": facts.weights} if facts else {"weights": {}}
    )
    if trainer := trained.executions.get("Trainer"):  # A classifier has none.
        training = json.loads(properties(trainer)["custom_config"])
    # A run of 0.2.0 recorded only the classes that it scored.
    classes = training.get("classes") or (files.classes() if files else summary.classes)
    return Lineage(
        name=name,
        version=version,
        run_id=run.id,
        promotes=record.promotes,
        started=record.started,
        metrics=summary.metrics,
        baseline=summary.baseline,
        report=record.report,
        score_threshold=summary.score_threshold,
        data=DataOrigin(
            folder=trained.facts.data,
            digest=examples["data_digest"],
            **{key: examples[key] for key in ("train_images", "eval_images", "boxes")},
            classes=list(classes),
            skipped_files=json.loads(examples["skipped_files"]),
        ),
        options=run.facts.options | {"steps": run.push.get("steps")},
        code=CodeOrigin(trained.facts.shelfsight, trained.facts.code, examples["tfx_version"]),
        weights=training["weights"],
        detector_choice=record.detector,
        recognizer_choice=record.recognizer,
        recognizer=recognizer,
        catalog_change=record.catalog_change,
        artifacts={
            key: StoredArtifact(
                str(workdir.root.absolute() / artifact.uri), artifact.state == mlmd.Artifact.DELETED
            )
            for key, artifact in (trained.outputs | run.outputs).items()
            if key.partition(".")[0] in trained.executions or not key.endswith(".result")
        },
    )


def eval_records_of(workdir: Workdir, name: str, version: int) -> Path | None:
    """The folder of its run's records, unless the history or the records are gone."""
    with suppress(InputError):
        records = read_lineage(workdir, name, version).artifacts["VocExampleGen.examples"]
        if not records.deleted and Path(records.path).exists():
            return Path(records.path)
    return None


def run_of_version(runs: list[Run], name: str, version: int, files: ModelVersion | None) -> Run:
    """The run that pushed it or, if that was killed before it could say so, its repetition."""
    found = [run for run in runs if run.push.get("version") == version]
    if files and (recipe := files.origin().recipe):  # A copy of the work folder counts alike.
        found = [run for run in found if run.facts.recipe in ("", recipe)]
    pushers = [run for run in found if run.push["pushed"]]
    if len(pushers) > 1 and files:
        pushers = [run for run in pushers if run.id == files.origin().run_id] or pushers
    if len(pushers) > 1:
        raise InputError(
            f"Several work folders share this database, and each has a version {version} of "
            f"{name}. Set --workdir to the one that you mean."
        )
    if not found:
        known = sorted({run.push["version"] for run in runs if "version" in run.push})
        versions = ", ".join(map(str, known)) or "none"
        raise InputError(f"No run of {name} pushed version {version}. Pushed versions: {versions}.")
    return (pushers or found)[0]
