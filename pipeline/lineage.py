"""Where a pushed version came from, as ML Metadata has it. Imports no TFX."""

import json
from typing import Any

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.pipeline.history import Run, choose_recorded_name, describe, run_contexts
from shelfsight.pipeline.store import open_store, properties
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError


def read_lineage(workdir: Workdir, name: str | None, version: int) -> dict[str, Any]:
    with open_store(workdir) as store:
        name = choose_recorded_name(store, workdir, name)
        run = _first_run_of(store, name, version)
    facts, overview = properties(run.context), describe(run, workdir)
    examples = run.facts("VocExampleGen.examples")
    training = json.loads(properties(run.executions["Trainer"])["custom_config"])
    return {
        "name": name,
        "version": version,
        **{key: overview[key] for key in ("run_id", "started", "metrics", "baseline", "report")},
        "score_threshold": run.summary["score_threshold"],
        "data": {
            "folder": facts["data"],
            "digest": examples["data_digest"],
            **{key: examples[key] for key in ("train_images", "eval_images", "boxes")},
            "classes": list(run.summary["classes"]),
            "skipped_files": json.loads(examples["skipped_files"]),
        },
        "options": json.loads(facts["options"]) | {"steps": run.push["steps"]},
        "code": {
            "shelfsight": facts["shelfsight"],
            "digest": facts["code"],
            "tfx": examples["tfx_version"],
        },
        "weights": training["weights"],
        "artifacts": {
            key: {
                "path": str(workdir.root.absolute() / artifact.uri),
                "deleted": artifact.state == mlmd.Artifact.DELETED,
            }
            for key, artifact in run.outputs.items()
        },
    }


def _first_run_of(store: MetadataStore, name: str, version: int) -> Run:
    """The run that pushed it or, if that was killed before it could say so, its repetition."""
    known = set()
    for context in run_contexts(store, name):
        run = Run.read(store, context)
        if run.push.get("version") == version:
            return run
        known.add(run.push.get("version"))
    versions = ", ".join(map(str, sorted(filter(None, known)))) or "none"
    raise InputError(f"No run of {name} pushed version {version}. Pushed versions: {versions}.")
