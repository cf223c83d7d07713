"""One run. Its facts follow from its components' executions, so they are alike on any runner."""

import json
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import Any

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.evaluation.report import PAGE
from shelfsight.evaluation.report.summary import Summary
from shelfsight.pipeline.history.records import RunFacts, RunRecord, Status, Step
from shelfsight.pipeline.history.store import properties
from shelfsight.storage.heartbeat import is_alive
from shelfsight.storage.push import Verdict
from shelfsight.storage.workdir import Workdir


@dataclass(frozen=True)
class Run:
    workdir: Workdir
    context: mlmd.Context
    facts: RunFacts
    executions: dict[str, mlmd.Execution]  # By component ID, in the order of their start.
    outputs: dict[str, mlmd.Artifact]  # By "Component.key".

    @classmethod
    def read(cls, store: MetadataStore, workdir: Workdir, context: mlmd.Context) -> "Run":
        facts = RunFacts(**properties(context))
        executions = sorted(store.get_executions_by_context(context.id), key=lambda e: e.id)
        ids = {e.id: _node(store, e).removeprefix(f"{facts.name}.") for e in executions}
        artifacts = {a.id: a for a in store.get_artifacts_by_context(context.id)}
        events = store.get_events_by_execution_ids(list(ids)) if ids else []
        outputs = {
            f"{ids[event.execution_id]}.{event.path.steps[0].key}": artifacts[event.artifact_id]
            for event in sorted(events, key=lambda event: event.execution_id)
            if event.type == mlmd.Event.OUTPUT
        }
        return cls(workdir, context, facts, {ids[e.id]: e for e in executions}, outputs)

    @property
    def id(self) -> str:
        return self.context.name

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def folder(self) -> Path:
        return self.workdir.runs_dir(self.name) / self.id

    def output_properties(self, output: str) -> dict[str, Any]:
        """Nothing, if the run did not get that far."""
        return properties(self.outputs[output]) if output in self.outputs else {}

    @property
    def push(self) -> dict[str, Any]:
        return self.output_properties("Pusher.pushed_model")

    @property
    def model(self) -> mlmd.Artifact | None:
        """The one that met the gate, or would have."""
        recognizes = self.facts.recipe != (self.facts.detector_recipe or self.facts.recipe)
        made = self.outputs.get("Recognizer.model" if recognizes else "Trainer.model")
        imports_it = self.facts.promotes and not (recognizes and self.facts.catalog_change)
        return self.outputs.get("Model.result") if imports_it else made

    @cached_property
    def summary(self) -> Summary | None:
        text = self.output_properties("Report.report").get("summary")
        return Summary.model_validate_json(text) if text else None

    @property
    def checkpoint_key(self) -> str | None:
        """A run of 0.2.0 noted it only in its Trainer's job."""
        jobs = self.folder.glob("Trainer/model_run/*/job.json")
        folders = (Path(json.loads(job.read_bytes())["checkpoint_dir"]).name for job in jobs)
        return self.facts.checkpoints or next(folders, None)

    @property
    def status(self) -> Status:
        states = {execution.last_known_state for execution in self.executions.values()}
        if self.facts.stopped or mlmd.Execution.FAILED in states:
            return self.facts.stopped or Status.FAILED
        if self.push:
            return Status.FINISHED
        has_died = self.facts.runner == "kubeflow" and not is_alive(self.folder, self._last / 1000)
        return Status.KILLED if has_died else Status.RUNNING

    @property
    def _last(self) -> int:
        nodes = [self.context, *self.executions.values()]
        return max(node.last_update_time_since_epoch for node in nodes)

    def record(self) -> RunRecord:
        push, summary, started = self.push, self.summary, self.context.create_time_since_epoch
        # Only the Pusher's copy of the report says what became of the model.
        report = self.outputs.get("Pusher.pushed_model" if "report" in push else "Report.report")
        root = self.workdir.root.absolute()
        return RunRecord(
            run_id=self.id,
            name=self.name,
            status=self.status,
            error=self.facts.error or None,
            runner=self.facts.runner,
            started=datetime.fromtimestamp(started // 1000, timezone.utc).isoformat(),
            seconds=_seconds(self._last - started),
            verdict=Verdict(push["verdict"]) if push else None,
            pushed=bool(push.get("pushed")),
            version=push.get("served_version"),
            model_version=push.get("version"),
            **{
                key: getattr(summary, key) if summary else None  # type: ignore[arg-type]
                for key in ("blessed", "metrics", "baseline", "reasons", "advice", "notes")
            },
            report=str(root / report.uri / PAGE) if report else None,
            workdir=str(root),
            components={name: _step(execution) for name, execution in self.executions.items()},
            promotes=self.facts.promotes or None,
            detector=self.facts.detector or None,
            recognizer=self.facts.recognizer or None,
            catalog_change=self.facts.catalog_change or None,
        )


def _node(store: MetadataStore, execution: mlmd.Execution) -> str:
    return next(c.name for c in store.get_contexts_by_execution(execution.id) if c.type == "node")


def _step(execution: mlmd.Execution) -> Step:
    lasted = execution.last_update_time_since_epoch - execution.create_time_since_epoch
    return Step(execution.last_known_state == mlmd.Execution.CACHED, _seconds(lasted))


def _seconds(milliseconds: int) -> float:
    return round(milliseconds / 1000, 2)
