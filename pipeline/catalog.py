"""`shelfsight catalog`: a version with the served detector and another catalogue."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shelfsight.data.annotation import Dataset
from shelfsight.data.catalog import Picture, read_pictures, refuse
from shelfsight.data.files import folded
from shelfsight.data.manifest import read_manifest
from shelfsight.data.names import clean_name
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.history.lineage import run_of_version
from shelfsight.pipeline.history.records import RunRecord
from shelfsight.pipeline.history.run import Run
from shelfsight.pipeline.history.runs import open_history
from shelfsight.pipeline.promotion import Promotion, gate_of, uris_if_whole
from shelfsight.pipeline.recognition import Recognition
from shelfsight.storage.catalog import Catalog
from shelfsight.storage.model_locks import versions_lock
from shelfsight.storage.paths import place
from shelfsight.storage.push import Verdict
from shelfsight.storage.recognizer import RecognizerFacts
from shelfsight.storage.version import ModelVersion
from shelfsight.storage.workdir import Workdir
from shelfsight.support.errors import InputError
from shelfsight.support.phrases import counted
from shelfsight.trainer_module.models.recognizer.choice import choose


@dataclass(frozen=True)
class Listing:
    name: str
    version: int
    products: dict[str, int]  # Each one's number of pictures.
    classes: list[str]  # Those that the model knows from labelled photos.


@dataclass(frozen=True)
class _Served:
    catalog: Catalog
    pushed_by: Run
    trained_in: Run
    detector_recipe: str
    uris: dict[str, str]
    dataset: Dataset


def list_catalog(workdir: Workdir, name: str | None) -> Listing:
    name, version = served_model(workdir, name)
    recognizer = RecognizerFacts.of(version)
    classes = recognizer.labelled if recognizer else list(version.classes())
    return Listing(name, int(version.folder.name), Catalog.of(version).counts(), classes)


def plan_addition(
    workdir: Workdir, name: str | None, product: str, files: list[Path], flags: dict[str, Any]
) -> Promotion | RunRecord:
    """Gives the served version's run if it has these pictures already."""
    errors: list[str] = []
    pictures = read_pictures({product: files}, errors)
    refuse(errors)
    served = _find_served(workdir, name)
    catalog = served.catalog.with_pictures(pictures, served.dataset.classes)
    if catalog == served.catalog:
        record = served.pushed_by.record()
        number = record.model_version
        return replace(record, verdict=Verdict.ALREADY_SERVED, pushed=False, version=number)
    change = f"add {counted(len(pictures), 'picture')} of {pictures[0].product}"
    return _plan(served, catalog, pictures, change, flags)


def plan_removal(
    workdir: Workdir, name: str | None, product: str, flags: dict[str, Any]
) -> Promotion:
    served, product = _find_served(workdir, name), clean_name(product)
    is_labelled = folded(product) in map(folded, served.dataset.classes)
    if (catalog := served.catalog.without([product])) == served.catalog:
        hint = "See `shelfsight catalog list`."
        if is_labelled:
            hint = "It is a class of the labelled photos: take it out of those, and run again."
        raise InputError(f"The catalogue has no product {product!r}. {hint}")
    gone = {
        "drop_class": [] if is_labelled else list(served.catalog.products.keys() - catalog.products)
    }
    return _plan(served, catalog, [], f"remove {product}", gone | flags)


def served_model(workdir: Workdir, name: str | None) -> tuple[str, ModelVersion]:
    workdir.check_format()
    name = workdir.choose_name(name)
    if not (version := workdir.served(name)):
        raise InputError(f"No version of {name} is served. See `shelfsight rollback --help`.")
    version.require_whole()
    return name, version


def _find_served(workdir: Workdir, name: str | None) -> _Served:
    workdir = Workdir(workdir.root.absolute())
    name = workdir.choose_name(name)
    with versions_lock(workdir, name), open_history(workdir) as history:
        _, version = served_model(workdir, name)
        runs, number = history.runs(name), int(version.folder.name)
        pushed_by = run_of_version(runs, name, number, version)
        trained = history.training_of(pushed_by)
        catalog, own_recipe = Catalog.of(version), version.origin().recipe or ""
    recipe = pushed_by.facts.detector_recipe or own_recipe
    # After a prune, a repetition of that run has the records.
    repeats = [
        run for run in runs if run.facts.detector_recipe == recipe and not run.facts.promotes
    ]
    for run in [trained, *repeats]:
        model = run.outputs.get("Trainer.model") or run.outputs.get("Recognizer.model")
        if model and (uris := uris_if_whole(run, model)):
            dataset = read_manifest(workdir.root / uris["examples"])
            return _Served(catalog, pushed_by, run, recipe, uris, dataset)
    raise InputError(
        f"The records of version {number} were pruned or deleted, so the gate has no photos. "
        "Repeat its run, to which `--catalog DIR` can add products."
    )


def _plan(
    served: _Served, catalog: Catalog, pictures: list[Picture], change: str, flags: dict[str, Any]
) -> Promotion:
    run, options = served.trained_in, served.pushed_by.facts.options
    weights = flags.pop("encoder_weights", options.get("encoder_weights"))
    config = RunConfig(
        name=run.name,
        data=run.workdir.root,
        workdir=run.workdir,
        gate=gate_of(served.pushed_by, ["min_map"], flags),
        encoder_weights=place(str(weights)).absolute() if weights else None,
    )
    mode: Any = "on" if catalog.products else options.get("recognizer", "off")
    choice = choose(served.dataset, mode, bool(catalog.products))
    recognition = Recognition.of(choice, config, catalog, pictures)
    recipe = recognition.recipe(served.detector_recipe)
    return Promotion(config, run, recipe, served.detector_recipe, served.uris, recognition, change)
