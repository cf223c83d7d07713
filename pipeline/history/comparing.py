"""`shelfsight compare`: what differs between two runs or versions."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import JsonValue

from shelfsight.data.annotation import Dataset
from shelfsight.data.manifest import read_manifest
from shelfsight.pipeline.history.lineage import run_of_version
from shelfsight.pipeline.history.run import Run
from shelfsight.pipeline.history.runs import History, open_history
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir


@dataclass(frozen=True)
class Side:
    name: str
    run_id: str
    version: int | None
    metrics: dict[str, float]


@dataclass(frozen=True)
class PhotoChanges:
    """Photos are known by their content, so one that was renamed is no change."""

    added: list[str]
    removed: list[str]
    relabelled: list[str]
    moved: list[str]  # To the other split.


@dataclass(frozen=True)
class Differences:
    a: Side
    b: Side
    options: dict[str, tuple[JsonValue, JsonValue]]  # Only those that differ.
    photos: PhotoChanges | None  # None if a run's list of photos has been pruned.
    classes: dict[str, tuple[float | None, float | None]]  # AP at IoU 0.5.
    same_photos: bool  # Whether both were scored on the same photos and labels.


def compare_runs(workdir: Workdir, name: str | None, first: str, second: str) -> Differences:
    """Each is a run's id or a version's number."""
    with open_history(workdir) as history:
        a, b = (_find(history, name, given) for given in (first, second))
        data_a, data_b = (_dataset(history.training_of(run)) for run in (a, b))
    sides, scores = [_side(a), _side(b)], [_ap50(a), _ap50(b)]
    same = bool(data_a and data_b and _labels(data_a.only("eval")) == _labels(data_b.only("eval")))
    # The gate has scored the model that was served then on the later run's photos.
    for later, earlier in ((b, 0), (a, 1)):
        baseline, side = later.summary and later.summary.baseline, sides[earlier]
        if baseline and not same and (side.name, side.version) == (later.name, baseline.version):
            sides[earlier] = Side(side.name, side.run_id, side.version, baseline.metrics)
            scores[earlier], same = baseline.ap50, True
    one, other = (_options(run) for run in (a, b))
    return Differences(
        sides[0],
        sides[1],
        {k: (one.get(k), other.get(k)) for k in one | other if one.get(k) != other.get(k)},
        _changes(data_a, data_b) if data_a and data_b else None,
        {n: (scores[0].get(n), scores[1].get(n)) for n in sorted(scores[0] | scores[1])},
        same,
    )


def _find(history: History, name: str | None, given: str) -> Run:
    if not (number := given.lower().removeprefix("v")).isdecimal():
        return history.run(given)
    name = history.choose_name(name)
    folder = history.workdir.find_version(name, int(number))
    return run_of_version(
        history.runs(name), name, int(number), ModelVersion(folder) if folder else None
    )


def _side(run: Run) -> Side:
    return Side(
        run.name, run.id, run.push.get("version"), run.summary.metrics if run.summary else {}
    )


def _ap50(run: Run) -> dict[str, float]:
    return {name: own.ap50 for name, own in run.summary.classes.items()} if run.summary else {}


def _options(run: Run) -> dict[str, JsonValue]:
    facts = run.facts
    steps = run.push.get("steps") or facts.options.get("steps")
    return facts.options | {"steps": steps, "catalog_change": facts.catalog_change or None}


def _dataset(run: Run) -> Dataset | None:
    folders = [run.workdir.labels_dir(run.name, run.facts.labels)]
    if examples := run.outputs.get("VocExampleGen.examples"):
        folders.append(run.workdir.root / examples.uri)
    for folder in folders:
        with suppress(FileNotFoundError):
            return read_manifest(folder)
    return None


def _labels(dataset: Dataset) -> dict[str, frozenset]:
    return {image.sha256: frozenset(image.objects) for image in dataset.images}


def _changes(a: Dataset, b: Dataset) -> PhotoChanges:
    before, after = ({image.sha256: image for image in dataset.images} for dataset in (a, b))
    both = [(before[key], image) for key, image in after.items() if key in before]
    return PhotoChanges(
        added=[image.file for key, image in after.items() if key not in before],
        removed=[image.file for key, image in before.items() if key not in after],
        relabelled=[new.file for old, new in both if set(old.objects) != set(new.objects)],
        moved=[new.file for old, new in both if old.split != new.split],
    )
