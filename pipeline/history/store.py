"""The connection to ML Metadata: SQLite in the work folder, or the MySQL of the environment."""

import re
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
_OPENING = "can't be opened"
DAMAGED = re.compile("file is not a database|database disk image is malformed|malformed database")


def connection_config(workdir: Workdir) -> mlmd.ConnectionConfig:
    config = mlmd.ConnectionConfig()
    # A transaction that meets another run's is aborted, and then tried again.
    config.retry_options.max_num_retries = 30
    if mysql.is_configured() or in_bucket(workdir.root):
        mysql.offer_login_plugin()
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
    mysql.log_in_first()
    try:
        store = MetadataStore(config)
    except (RuntimeError, errors.StatusError) as error:
        raise store_failure(workdir, error, _OPENING) from error
    try:
        yield store
    except errors.StatusError as error:
        raise store_failure(workdir, error) from error


def store_failure(workdir: Workdir, error: BaseException, what: str = "failed") -> ShelfsightError:
    """ML Metadata's own message goes on with the SQL that it tried."""
    config = connection_config(workdir)
    place = config.sqlite.filename_uri or f"{config.mysql.host}:{config.mysql.port}"
    if damage := DAMAGED.search(str(error)):
        return ShelfsightError(
            f"{place} is damaged ({damage[0]}). Put back a copy of it, or move it away: "
            "the pushed models do not need it, but the history and the cache then start anew."
        )
    cause = re.split(r",? query:", str(error).removeprefix("Error when executing query: "))[0]
    if "mysql_real_connect failed" in cause and what == _OPENING:
        cause = mysql.NEEDS_PLUGIN
    return ShelfsightError(f"ML Metadata at {place} {what}: {cause}")


def properties(node: mlmd.Artifact | mlmd.Context | mlmd.Execution) -> dict[str, Any]:
    """A node's custom properties as plain values."""
    values = node.custom_properties.items()
    return {key: getattr(v, kind) for key, v in values if (kind := v.WhichOneof("value"))}
