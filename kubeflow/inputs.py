"""A run's data and starting weights, found on the volume or in the bucket."""

import os
from pathlib import Path
from typing import Any

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.config.options import FILE_OPTIONS
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.storage import mysql
from shelfsight.storage.mirror import mirror, on_disk
from shelfsight.storage.mounts import why_locks_stay_local
from shelfsight.storage.paths import place
from shelfsight.support.errors import InputError


def configure(cluster: Cluster, data: str, flags: dict[str, Any]) -> RunConfig:
    if not data:
        raise InputError("data is empty. Name a folder on the volume or in the bucket.")
    return (_in_bucket if cluster.bucket else _on_volume)(cluster, data, flags)


def fetch_data(cluster: Cluster, config: RunConfig) -> None:
    """With no volume, each pod that reads the photos needs a copy of its own."""
    if cluster.bucket and config.data_url:
        on_disk(place(config.data_url))


def _on_volume(cluster: Cluster, data: str, flags: dict[str, Any]) -> RunConfig:
    os.chdir(cluster.mount)
    cluster.share_downloads()
    _require_fit_volume(cluster)
    folder = _mirrored(data)
    if catalog := flags.get("catalog"):
        flags = flags | {"catalog": str(_mirrored(str(catalog)))}
    if not folder.is_dir():  # No other pod would see what this one unpacks.
        raise InputError(f"{folder} is not a folder.")
    config = load_config(folder.absolute(), cluster.workdir, None, flags)
    return config.model_copy(update={"data_url": data if "://" in data else None})


def _mirrored(source: str) -> Path:
    """On the volume, so that the next run fetches only what has changed."""
    return mirror(source, Path("buckets")) if "://" in source else Path(source)


def _require_fit_volume(cluster: Cluster) -> None:
    if not os.access(cluster.workdir if cluster.workdir.exists() else cluster.mount, os.W_OK):
        raise InputError(
            f"User {os.getuid()} can't write to the volume {cluster.volume}. The Job of "
            "kubeflow/manifests/volume.yaml hands it over. Where the storage forbids that, as "
            f"NFS with root_squash does, its owner must run `chown {os.getuid()}` on the folder."
        )
    if not mysql.is_configured() and (cause := why_locks_stay_local(cluster.workdir)):
        raise InputError(
            f"File locks on the volume {cluster.volume} do not hold between nodes ({cause}), so "
            "SQLite would be damaged there. Compile with --metadata-secret, which names a MySQL."
        )


def _in_bucket(cluster: Cluster, data: str, flags: dict[str, Any]) -> RunConfig:
    url = data if "://" in data else f"{cluster.storage}/{data.strip('/')}"
    files = {
        field: value if value.isdecimal() else str(cluster.storage / value)
        for field in FILE_OPTIONS
        if (value := str(flags.get(field, "")))
    }
    config = load_config(url, cluster.workdir, None, flags | files)
    return config.model_copy(update={"hub_copies": cluster.storage / "huggingface"})
