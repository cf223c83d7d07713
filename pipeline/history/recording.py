"""What a run adds to TFX's own records in ML Metadata. Kubeflow's steps share it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ml_metadata import errors
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight import __version__
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.history.cache import forget_damaged_artifacts, record_sizes
from shelfsight.pipeline.history.records import RunFacts, Status
from shelfsight.pipeline.history.store import RUN_CONTEXT, open_store
from shelfsight.storage import mysql
from shelfsight.support.digests import source_digest
from shelfsight.support.errors import ShelfsightError

SOURCES = (
    *("pipeline", "components", "trainer_module", "serving", "transforms"),
    *("evaluation", "storage", "data", "support"),
)


def begin_run(config: RunConfig, facts: RunFacts) -> None:
    properties = facts.model_dump(exclude_defaults=True) | {
        "options": json.dumps(facts.options),
        "shelfsight": __version__,
        "code": source_digest(*SOURCES),
        "workdir_id": config.workdir.identity() or "",
    }
    with open_store(config.workdir, create=True) as store:
        forget_damaged_artifacts(store, config.workdir, config.name)
        with suppress(errors.AlreadyExistsError):
            store.put_context_type(mlmd.ContextType(name=RUN_CONTEXT))
        context = mlmd.Context(type_id=store.get_context_type(RUN_CONTEXT).id, name=config.run_id)
        _set(context, properties)
        store.put_contexts([context])


@contextmanager
def recorded_step(config: RunConfig) -> Iterator[None]:
    """Goes around the launch of one component."""
    mysql.log_in_first()
    yield
    with open_store(config.workdir) as store:
        run = store.get_context_by_type_and_name(RUN_CONTEXT, config.run_id)
        record_sizes(store, config.workdir, run)


def record_stop(config: RunConfig, status: Status, error: str = "") -> None:
    """Notes why the run ended early, unless what stopped it, such as a full disk, stops this."""
    with suppress(ShelfsightError), open_store(config.workdir) as store:
        if run := store.get_context_by_type_and_name(RUN_CONTEXT, config.run_id):
            _set(run, {"stopped": status.value, "error": error})
            store.put_contexts([run])


def _set(context: mlmd.Context, properties: dict[str, str]) -> None:
    for key, value in properties.items():
        # A path may hold bytes that are no text.
        context.custom_properties[key].string_value = value.encode(errors="replace").decode()
