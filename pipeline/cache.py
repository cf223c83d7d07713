"""Keeps artifacts that have lost files out of TFX's cache, which only looks for their folders."""

from collections.abc import Iterable
from pathlib import Path

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.pipeline.store import properties
from shelfsight.storage.workdir import Workdir

SIZE = "bytes"


def folder_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def record_sizes(store: MetadataStore, workdir: Workdir, run: mlmd.Context) -> None:
    """Must come before an artifact's first use, since its properties are part of cache keys."""
    fresh = [a for a in store.get_artifacts_by_context(run.id) if SIZE not in a.custom_properties]
    for artifact in fresh:
        artifact.custom_properties[SIZE].int_value = folder_size(workdir.root / artifact.uri)
    store.put_artifacts(fresh)


def live_artifacts(store: MetadataStore, name: str) -> list[mlmd.Artifact]:
    pipeline = store.get_context_by_type_and_name("pipeline", name)
    artifacts = store.get_artifacts_by_context(pipeline.id) if pipeline else []
    return [artifact for artifact in artifacts if artifact.state == mlmd.Artifact.LIVE]


def forget(store: MetadataStore, artifacts: Iterable[mlmd.Artifact]) -> None:
    """Their records stay for the history, and no run will use them again."""
    for artifact in artifacts:
        artifact.state = mlmd.Artifact.DELETED
        store.put_artifacts([artifact])


def forget_damaged_artifacts(store: MetadataStore, workdir: Workdir, name: str) -> None:
    def is_damaged(artifact: mlmd.Artifact) -> bool:
        folder = workdir.root / artifact.uri
        return folder.exists() and folder_size(folder) < properties(artifact).get(SIZE, 0)

    forget(store, filter(is_damaged, live_artifacts(store, name)))
