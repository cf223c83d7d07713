"""Frees the space of old runs, and keeps what the latest one needs to be repeated or resumed."""

from pathlib import Path
from typing import Any

from ml_metadata import MetadataStore

from shelfsight.pipeline.cache import folder_size, forget, live_artifacts
from shelfsight.pipeline.history import Run, choose_recorded_name, run_contexts
from shelfsight.pipeline.lock import run_lock
from shelfsight.pipeline.store import open_store, properties
from shelfsight.storage.files import remove_folder
from shelfsight.storage.versions import serving_lock
from shelfsight.storage.workdir import Workdir

# Records, resized records, and the copy of the version that was served.
BULKY_COMPONENTS = ("VocExampleGen", "Transform", "Baseline")


def prune_workdir(workdir: Workdir, name: str | None) -> dict[str, Any]:
    removed: dict[str, int] = {}
    with open_store(workdir) as store:
        names = {properties(context)["name"] for context in run_contexts(store, None)}
        for each in [choose_recorded_name(store, workdir, name)] if name else sorted(names):
            with run_lock(workdir, each), serving_lock(workdir, each):
                removed |= _prune_model(store, workdir, each)
    return {"freed_bytes": sum(removed.values()), "removed": list(removed)}


def _prune_model(store: MetadataStore, workdir: Workdir, name: str) -> dict[str, int]:
    recent = _recent_runs(store, name)
    # Artifacts lie in RUN/Component/key/id, and a run uses those of older runs too.
    needed = {Path(a.uri).parts[-4:-2] for run in recent for a in run.outputs.values()}
    doomed = [
        folder
        for component in BULKY_COMPONENTS
        for folder in sorted(workdir.runs_dir(name).glob(f"*/{component}"))
        if folder.parts[-2:] not in needed
    ]
    gone = {folder.parts[-2:] for folder in doomed}

    checkpoints = sorted(workdir.checkpoints_dir(name).glob("*/"), key=_last_change)
    can_resume = any(not run.push and "Trainer" in run.executions for run in recent)
    doomed += checkpoints[:-1] if can_resume else checkpoints
    doomed += workdir.state_dir(name).glob("staged")
    doomed = [folder for folder in doomed if folder.is_dir()]
    sizes = {str(folder): folder_size(folder) for folder in doomed}
    for folder in doomed:
        remove_folder(folder)
    # Last, because on a full disk ML Metadata can't be written before.
    forget(store, (a for a in live_artifacts(store, name) if Path(a.uri).parts[-4:-2] in gone))
    return sizes


def _last_change(folder: Path) -> float:
    """A folder in a bucket has no time of its own."""
    return max(path.stat().st_mtime for path in [folder, *folder.glob("*")])


def _recent_runs(store: MetadataStore, name: str) -> list[Run]:
    """The last run that finished, and those after it."""
    runs = []
    for context in reversed(run_contexts(store, name)):
        runs.append(Run.read(store, context))
        if runs[-1].push:
            break
    return runs
