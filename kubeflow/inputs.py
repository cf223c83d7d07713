"""A run's data and starting weights, found on the volume or in the bucket."""

import os
from pathlib import Path
from typing import Any

from shelfsight.kubeflow.cluster import Cluster
from shelfsight.kubeflow.mirror import mirror
from shelfsight.pipeline.config.loading import load_config
from shelfsight.pipeline.config.options import FILE_OPTIONS
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.support.errors import InputError


def configure(cluster: Cluster, data: str, flags: dict[str, Any]) -> RunConfig:
    if not data:
        raise InputError("data is empty. Name a folder on the volume or in the bucket.")
    return (_in_bucket if cluster.bucket else _on_volume)(cluster, data, flags)


def fetch_data(config: RunConfig) -> None:
    """With no volume, each pod that reads the photos needs a copy of its own."""
    if config.data_url:
        mirror(config.data_url, _copies_in_this_pod())


def _on_volume(cluster: Cluster, data: str, flags: dict[str, Any]) -> RunConfig:
    os.chdir(cluster.mount)
    cluster.share_downloads()
    if "://" in (catalog := str(flags.get("catalog", ""))):
        flags = flags | {"catalog": mirror(catalog, Path("buckets"))}
    folder = mirror(data, Path("buckets")) if "://" in data else Path(data)
    if not folder.is_dir():  # No other pod would see what this one unpacks.
        raise InputError(f"{folder} is not a folder.")
    return load_config(folder.absolute(), cluster.workdir, None, flags)


def _in_bucket(cluster: Cluster, data: str, flags: dict[str, Any]) -> RunConfig:
    url = data if "://" in data else f"{cluster.storage}/{data.strip('/')}"
    folder = mirror(url, _copies_in_this_pod())
    files = {
        field: value if value.isdecimal() else str(cluster.storage / value)
        for field in FILE_OPTIONS
        if (value := str(flags.get(field, "")))
    }
    if catalog := flags.get("catalog"):  # Only this pod reads it.
        files["catalog"] = str(mirror(str(cluster.storage / catalog), _copies_in_this_pod()))
    config = load_config(folder, cluster.workdir, None, flags | files)
    return config.model_copy(
        update={"data_url": url, "hub_copies": cluster.storage / "huggingface"}
    )


def _copies_in_this_pod() -> Path:
    return Path.home() / ".cache/shelfsight"
