"""Keeps artifacts that have lost files out of TFX's cache, which only looks for their folders."""

from collections.abc import Iterable

from ml_metadata import MetadataStore
from ml_metadata.proto import metadata_store_pb2 as mlmd

from shelfsight.pipeline.history.store import properties
from shelfsight.storage.prune import folder_size
from shelfsight.storage.workdir import Workdir

SIZE = "bytes"


def record_sizes(store: MetadataStore, workdir: Workdir, run: mlmd.Context) -> None:
    """Must come before an artifact's first use, since its properties are part of cache keys."""
    fresh = [a for a in store.get_artifacts_by_context(run.id) if SIZE not in a.custom_properties]
    for artifact in fresh:
        artifact.custom_properties[SIZE].int_value = folder_size(workdir.root / artifact.uri)
    store.put_artifacts(fresh)


def forget(store: MetadataStore, artifacts: Iterable[mlmd.Artifact]) -> None:
    """Their records stay for the history, and no run will use them again."""
    for artifact in artifacts:
        if artifact.state == mlmd.Artifact.LIVE:
            artifact.state = mlmd.Artifact.DELETED
            store.put_artifacts([artifact])


def has_lost_files(workdir: Workdir, artifact: mlmd.Artifact) -> bool:
    return folder_size(workdir.root / artifact.uri) < properties(artifact).get(SIZE, 0)


def forget_damaged_artifacts(store: MetadataStore, workdir: Workdir, name: str) -> None:
    pipeline = store.get_context_by_type_and_name("pipeline", name)
    artifacts = store.get_artifacts_by_context(pipeline.id) if pipeline else []
    here = (
        a for a in artifacts if a.state == mlmd.Artifact.LIVE and (workdir.root / a.uri).exists()
    )
    forget(store, (artifact for artifact in here if has_lost_files(workdir, artifact)))
