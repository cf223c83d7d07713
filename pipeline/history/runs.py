"""The runs of one work folder."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.pipeline.history.records import RunRecord, Status
from shelfsight.pipeline.history.run import Run
from shelfsight.pipeline.history.store import RUN_CONTEXT, open_store, properties
from shelfsight.storage import mysql
from shelfsight.storage.model_locks import is_running
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError


@dataclass(frozen=True)
class History:
    store: MetadataStore
    workdir: Workdir

    def runs(self, name: str | None = None) -> list[Run]:
        """Oldest first."""
        contexts = [c for c in self._contexts() if name in (None, properties(c)["name"])]
        return [Run.read(self.store, self.workdir, context) for context in contexts]

    def run(self, run_id: str) -> Run:
        context = self.store.get_context_by_type_and_name(RUN_CONTEXT, run_id)
        if not (context and self._own([context])):
            raise InputError(f"{self.workdir.root} has no run {run_id}. See `shelfsight runs`.")
        return Run.read(self.store, self.workdir, context)

    def training_of(self, run: Run) -> Run:
        return self.run(run.facts.promotes) if run.facts.promotes else run

    def names(self) -> list[str]:
        return sorted({properties(context)["name"] for context in self._contexts()})

    def choose_name(self, name: str | None) -> str:
        """The given model, or else the only one that has runs, or the only one that is served."""
        if not (names := self.names()):
            raise InputError(f"{self.workdir.root} holds no run. Start one, or set --workdir.")
        for choices in ([name],) if name else (names, self.workdir.names()):
            if len(choices) == 1 and choices[0] in names:
                return choices[0]
        raise InputError(f"--name must be one of: {', '.join(names)}")

    def _contexts(self) -> list[mlmd.Context]:
        return self._own(sorted(self.store.get_contexts_by_type(RUN_CONTEXT), key=lambda c: c.id))

    def _own(self, contexts: list[mlmd.Context]) -> list[mlmd.Context]:
        """MySQL may hold other projects' runs, and other work folders'. Someone who has the
        database but no work folder sees those of all."""
        ours = [context for context in contexts if "shelfsight" in context.custom_properties]
        if not (mysql.is_configured() and self.workdir.exists()):
            return ours
        identity = self.workdir.identity()

        def was_here(context: mlmd.Context) -> bool:
            facts = properties(context)
            if identity and facts.get("workdir_id") == identity:
                return True
            return (self.workdir.runs_dir(facts["name"]) / context.name).exists()

        return list(filter(was_here, ours))


@contextmanager
def open_history(workdir: Workdir) -> Iterator[History]:
    with open_store(workdir) as store:
        yield History(store, workdir)


def read_run(workdir: Workdir, run_id: str) -> RunRecord:
    with open_history(workdir) as history:
        return history.run(run_id).record()


def list_runs(workdir: Workdir, name: str | None) -> list[RunRecord]:
    with open_history(workdir) as history:
        records = [run.record() for run in history.runs(name and history.choose_name(name))]
    # A local run that is alive holds its model's lock, and so is the last one of that model.
    last = {run.name: run for run in records if run.runner == "local"}

    def as_of_now(run: RunRecord) -> RunRecord:
        if run.status != Status.RUNNING:
            return run
        if run.runner == "local" and not (run is last[run.name] and is_running(workdir, run.name)):
            return replace(run, status=Status.KILLED)
        started = datetime.fromisoformat(run.started).timestamp()
        return replace(run, seconds=round(time.time() - started))

    return list(map(as_of_now, records))
