"""What a run adds to TFX's own records in ML Metadata. Kubeflow's steps share it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ml_metadata import errors
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight import __version__
from shelfsight.pipeline.cache import forget_damaged_artifacts, record_sizes
from shelfsight.pipeline.config import RunConfig
from shelfsight.pipeline.store import RUN_CONTEXT, open_store
from shelfsight.support.digests import source_digest
from shelfsight.support.errors import ShelfsightError

SOURCES = (
    *("pipeline", "components", "trainer_module", "serving", "transforms"),
    *("evaluation", "storage", "data", "support"),
)


def begin_run(config: RunConfig, local: bool) -> None:
    """Registers the run, unless another of its steps has. A `local` run holds the run lock."""
    options = config.model_dump(
        mode="json", exclude={"data", "data_url", "workdir", "run_id", "beam_args"}
    )
    facts = {
        "name": config.name,
        "runner": "local" if local else "kubeflow",
        "data": config.data_url or str(config.data),
        "options": json.dumps(options.pop("training") | options),
        "shelfsight": __version__,
        "code": source_digest(*SOURCES),
    }
    with open_store(config.workdir, create=True) as store:
        if store.get_context_by_type_and_name(RUN_CONTEXT, config.run_id):
            return
        forget_damaged_artifacts(store, config.workdir, config.name)
        with suppress(errors.AlreadyExistsError):
            store.put_context_type(mlmd.ContextType(name=RUN_CONTEXT))
        context = mlmd.Context(type_id=store.get_context_type(RUN_CONTEXT).id, name=config.run_id)
        _set(context, facts)
        with suppress(errors.AlreadyExistsError):
            store.put_contexts([context])


@contextmanager
def recorded_step(config: RunConfig) -> Iterator[None]:
    """Goes around the launch of one component."""
    yield
    with open_store(config.workdir) as store:
        run = store.get_context_by_type_and_name(RUN_CONTEXT, config.run_id)
        record_sizes(store, config.workdir, run)


def record_stop(config: RunConfig, status: str, error: str = "") -> None:
    """Notes why the run ended early, unless what stopped it, such as a full disk, stops this."""
    with suppress(ShelfsightError), open_store(config.workdir) as store:
        if run := store.get_context_by_type_and_name(RUN_CONTEXT, config.run_id):
            _set(run, {"stopped": status, "error": error})
            store.put_contexts([run])


def _set(context: mlmd.Context, facts: dict[str, str]) -> None:
    for key, value in facts.items():
        # A path may hold bytes that are no text.
        context.custom_properties[key].string_value = value.encode(errors="replace").decode()
