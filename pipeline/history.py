"""Past runs, as ML Metadata has them. Imports no TFX.

A run's facts follow from its components' executions, so they are the same on any runner.
"""

import json
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.pipeline.lock import is_locked
from shelfsight.pipeline.store import RUN_CONTEXT, open_store, properties
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError

FINISHED, RUNNING, KILLED = "finished", "running", "killed"
FAILED, INTERRUPTED = "failed", "interrupted"


@dataclass(frozen=True)
class Run:
    context: mlmd.Context
    executions: dict[str, mlmd.Execution]  # By component, in the order of their start.
    outputs: dict[str, mlmd.Artifact]  # By "Component.key".

    @classmethod
    def read(cls, store: MetadataStore, context: mlmd.Context) -> "Run":
        executions = sorted(store.get_executions_by_context(context.id), key=lambda e: e.id)
        components = {e.id: e.type.rpartition(".")[2] for e in executions}
        artifacts = {a.id: a for a in store.get_artifacts_by_context(context.id)}
        events = store.get_events_by_execution_ids(list(components)) if components else []
        outputs = {
            f"{components[event.execution_id]}.{event.path.steps[0].key}": artifacts[
                event.artifact_id
            ]
            for event in sorted(events, key=lambda event: event.execution_id)
            if event.type == mlmd.Event.OUTPUT
        }
        return cls(context, {components[e.id]: e for e in executions}, outputs)

    def facts(self, output: str) -> dict[str, Any]:
        """An output's custom properties, or nothing if the run did not get that far."""
        return properties(self.outputs[output]) if output in self.outputs else {}

    @property
    def push(self) -> dict[str, Any]:
        return self.facts("Pusher.pushed_model")

    @property
    def summary(self) -> dict[str, Any]:
        return json.loads(self.facts("Report.report").get("summary", "{}"))


def run_contexts(store: MetadataStore, name: str | None) -> list[mlmd.Context]:
    """Oldest first. A shared database may hold other projects' runs too."""
    contexts = sorted(store.get_contexts_by_type(RUN_CONTEXT), key=lambda context: context.id)
    ours = [context for context in contexts if "shelfsight" in context.custom_properties]
    return [context for context in ours if name in (None, properties(context)["name"])]


def choose_recorded_name(store: MetadataStore, workdir: Workdir, name: str | None) -> str:
    """The given model, or else the only one that has runs, or the only one that is served."""
    names = sorted({properties(context)["name"] for context in run_contexts(store, None)})
    if not names:
        raise InputError(f"{workdir.root} holds no run. Start one, or set --workdir.")
    for choices in ([name],) if name else (names, workdir.names()):
        if len(choices) == 1 and choices[0] in names:
            return choices[0]
    raise InputError(f"--name must be one of: {', '.join(names)}")


def list_runs(workdir: Workdir, name: str | None) -> list[dict[str, Any]]:
    with open_store(workdir) as store:
        contexts = run_contexts(store, name and choose_recorded_name(store, workdir, name))
        runs = [describe(Run.read(store, context), workdir) for context in contexts]
    # A local run that is alive holds its model's lock, and so is the last one of that model.
    last = {run["name"]: run for run in runs if run["runner"] == "local"}
    for run in runs:
        if run["status"] != RUNNING:
            continue
        name = run["name"]
        if run["runner"] == "local" and not (run is last[name] and is_locked(workdir, name)):
            run["status"] = KILLED
        else:
            run["seconds"] = round(time.time() - datetime.fromisoformat(run["started"]).timestamp())
    return runs


def read_run(workdir: Workdir, run_id: str) -> dict[str, Any]:
    with open_store(workdir) as store:
        context = store.get_context_by_type_and_name(RUN_CONTEXT, run_id)
        return describe(Run.read(store, context), workdir)


def describe(run: Run, workdir: Workdir) -> dict[str, Any]:
    """The JSON of `shelfsight run` and of each entry of `shelfsight runs`."""
    facts, push, summary = properties(run.context), run.push, run.summary
    started = run.context.create_time_since_epoch
    ended = max(
        node.last_update_time_since_epoch for node in [run.context, *run.executions.values()]
    )
    root, report = workdir.root.absolute(), run.outputs.get("Report.report")
    return {
        "run_id": run.context.name,
        "name": facts["name"],
        "status": _status(run),
        "error": facts.get("error") or None,
        "runner": facts["runner"],
        "started": datetime.fromtimestamp(started // 1000, timezone.utc).isoformat(),
        "seconds": _seconds(ended - started),
        "verdict": push.get("verdict"),
        "blessed": summary.get("blessed"),
        "pushed": bool(push.get("pushed")),
        "version": push.get("served_version"),
        "model_version": push.get("version"),
        "metrics": summary.get("metrics"),
        **{key: summary.get(key) for key in ("baseline", "reasons", "advice", "notes")},
        "report": str(root / report.uri / "report.html") if report else None,
        "workdir": str(root),
        "components": {name: _describe_step(step) for name, step in run.executions.items()},
    }


def _status(run: Run) -> str:
    if run.push:
        return FINISHED
    failed = any(e.last_known_state == mlmd.Execution.FAILED for e in run.executions.values())
    return properties(run.context).get("stopped", FAILED if failed else RUNNING)


def _describe_step(execution: mlmd.Execution) -> dict[str, Any]:
    return {
        "cached": execution.last_known_state == mlmd.Execution.CACHED,
        "seconds": _seconds(
            execution.last_update_time_since_epoch - execution.create_time_since_epoch
        ),
    }


def _seconds(milliseconds: int) -> float:
    return round(milliseconds / 1000, 2)
