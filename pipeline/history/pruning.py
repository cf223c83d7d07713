"""Chooses what `shelfsight prune` deletes: only what a recorded run made and no run needs."""

from collections.abc import Iterator
from pathlib import Path

from shelfsight.data.manifest import MANIFEST_FILE
from shelfsight.pipeline.history.cache import forget
from shelfsight.pipeline.history.records import Pruned, Status
from shelfsight.pipeline.history.run import Run
from shelfsight.pipeline.history.runs import open_history
from shelfsight.storage.embeddings import EXAMPLES
from shelfsight.storage.model_locks import run_lock, staging_lock
from shelfsight.storage.prune import delete_from
from shelfsight.storage.push import Verdict
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.sharing import unused_files
from shelfsight.storage.version import starting_point
from shelfsight.storage.workdir import Workdir

# Records, resized records, and the copy of the version that was served.
BULKY_COMPONENTS = ("VocExampleGen", "Transform", "Baseline")
CHECKPOINT_FILES = (f"step-{'[0-9]' * 8}.npz", "unfinished", starting_point(Path()).folder.name)

Deletion = tuple[Path, tuple[str, ...]]
"""A folder, and the patterns of what we put into it."""


def prune_workdir(workdir: Workdir, name: str | None) -> Pruned:
    freed: dict[str, int] = {}
    with open_history(workdir) as history:
        for each in [history.choose_name(name)] if name else history.names():
            with run_lock(workdir, each), staging_lock(workdir, each):
                runs = history.runs(each)
                doomed = dict(_deletions(workdir, each, runs))
                freed |= {str(folder): delete_from(folder, own) for folder, own in doomed.items()}
                # Last, because on a full disk ML Metadata can't be written before.
                artifacts = {a.id: a for run in runs for a in run.outputs.values()}.values()
                gone = (a for a in artifacts if _component_dir(workdir, each, a.uri) in doomed)
                forget(history.store, gone)
    return Pruned(sum(freed.values()), [folder for folder, size in freed.items() if size])


def _deletions(workdir: Workdir, name: str, runs: list[Run]) -> Iterator[Deletion]:
    # We hold the lock of local runs, so only Kubeflow's can be alive.
    alive = [r for r in runs if r.status == Status.RUNNING and r.facts.runner == "kubeflow"]
    last = max((n for n, r in enumerate(runs) if r.push and not r.facts.promotes), default=0)
    to_resume = [*alive, *(run for run in runs[last:] if not run.push)]
    pushed = {run.facts.recipe for run in runs if run.push.get("pushed")}
    waiting = [r for r in runs if r.push.get("verdict") == Verdict.HELD]

    used = [artifact for run in [*alive, *runs[last:]] for artifact in run.outputs.values()]
    used += [r.outputs["VocExampleGen.examples"] for r in waiting if r.facts.recipe not in pushed]
    # A change of the catalogue is judged on the records of the served version.
    served = workdir.served(name)
    pushers = [r for r in runs if served and r.push.get("version") == int(served.folder.name)]
    trained = {run.facts.promotes or run.id for run in pushers[:1] + pushers[-1:]}
    used += [r.outputs["VocExampleGen.examples"] for r in runs if r.id in trained]
    needed = {_component_dir(workdir, name, artifact.uri) for artifact in used}
    needed |= {run.folder / component for run in alive for component in BULKY_COMPONENTS}
    for run in runs:
        for component in run.executions.keys() & BULKY_COMPONENTS:
            if (folder := run.folder / component) not in needed:
                yield folder, (f"*/{run.executions[component].id}", ".system")

    keys = {run.checkpoint_key for run in runs} - {run.checkpoint_key for run in to_resume}
    for key in sorted(filter(None, keys)):
        yield workdir.checkpoints_dir(name) / key, CHECKPOINT_FILES
    for labels in sorted({r.facts.labels for r in runs} - {"", *(r.facts.labels for r in alive)}):
        yield workdir.labels_dir(name, labels), (MANIFEST_FILE,)
    yield workdir.staging_dir(name), ("*",)
    yield workdir.shared_dir(name), tuple(unused_files(workdir.shared_dir(name)))
    if not alive:
        facts, embeddings = served and RecognizerFacts.of(served), workdir.embeddings_dir(name)
        wanted = {EXAMPLES, facts.eval_crops_folder} if facts else {EXAMPLES}
        yield embeddings, tuple({folder.name for folder in embeddings.glob("*")} - wanted)


def _component_dir(workdir: Workdir, name: str, uri: str) -> Path:
    """An artifact lies in RUN/Component/key/id, and a run uses those of older runs too."""
    return workdir.runs_dir(name).joinpath(*Path(uri).parts[-4:-2])
