"""The connection to ML Metadata: SQLite in the work folder, or the MySQL of the environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ml_metadata import MetadataStore, errors
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.storage import mysql
from shelfsight.storage.paths import in_bucket
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError, ShelfsightError

RUN_CONTEXT = "pipeline_run"  # The type that TFX gives to the context of a run.


def connection_config(workdir: Workdir) -> mlmd.ConnectionConfig:
    config = mlmd.ConnectionConfig()
    # A transaction that meets another run's is aborted, and then tried again.
    config.retry_options.max_num_retries = 30
    if mysql.is_configured() or in_bucket(workdir.root):
        config.mysql.CopyFrom(mlmd.MySQLDatabaseConfig(**mysql.login()))
    else:
        config.sqlite.filename_uri = str(workdir.metadata.absolute())
    return config


@contextmanager
def open_store(workdir: Workdir, create: bool = False) -> Iterator[MetadataStore]:
    """A fresh connection, since MySQL drops one that idles through a long training."""
    workdir.check_format()
    config = connection_config(workdir)
    if config.HasField("sqlite") and not (create or workdir.metadata.exists()):
        raise InputError(f"{workdir.root} holds no run. Start one, or set --workdir.")
    place = config.sqlite.filename_uri or f"{config.mysql.host}:{config.mysql.port}"
    try:
        store = MetadataStore(config)
    except (RuntimeError, errors.StatusError) as error:
        raise ShelfsightError(f"ML Metadata at {place} can't be opened: {error}") from error
    try:
        yield store
    except errors.StatusError as error:
        raise ShelfsightError(f"ML Metadata at {place} failed: {error}") from error


def properties(node: mlmd.Artifact | mlmd.Context | mlmd.Execution) -> dict[str, Any]:
    """A node's custom properties as plain values."""
    values = node.custom_properties.items()
    return {key: getattr(v, kind) for key, v in values if (kind := v.WhichOneof("value"))}
