"""What a run settles about naming: whether to recognize, and with which catalogue."""

from dataclasses import dataclass

from shelfsight.data.annotation import Dataset
from shelfsight.data.catalog import Picture, read_catalog_folder
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.storage.catalog import Catalog
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.models.recognizer.choice import Choice, choose
from shelfsight.trainer_module.recognizing.config import RecognizerConfig


@dataclass(frozen=True)
class Recognition:
    """A run with no recognizer has only the reason."""

    reason: str = ""
    config: RecognizerConfig | None = None
    catalog: Catalog = Catalog()
    pictures: tuple[Picture, ...] = ()  # Those that the work folder may not have yet.

    @classmethod
    def of(
        cls, choice: Choice, run: RunConfig, catalog: Catalog, pictures: list[Picture]
    ) -> "Recognition":
        if not choice.recognizes:
            return cls(f"off, since {choice.reason}")
        config = RecognizerConfig.of(run.encoder_weights, catalog.digest)
        return cls(f"on, since {choice.reason}", config, catalog, tuple(pictures))

    def recipe(self, detector_recipe: str) -> str:
        return self.config.recipe(detector_recipe) if self.config else detector_recipe

    def write_inputs(self, run: RunConfig) -> None:
        if self.config:
            self.catalog.store(run.workdir.catalog_dir(run.name), self.pictures)


def read_pictures(config: RunConfig, dataset: Dataset) -> tuple[list[Picture], list[str]]:
    """Those of --catalog, and warnings."""
    if config.recognizer == "off" and config.catalog:
        raise InputError("--catalog needs the recognizer, but --recognizer is off.")
    if config.recognizer == "off" and dataset.whole_photos:
        raise InputError("A folder for each class needs the recognizer, but --recognizer is off.")
    return read_catalog_folder(config.catalog, config.skip_invalid) if config.catalog else ([], [])


def plan_recognition(
    config: RunConfig, dataset: Dataset, pictures: list[Picture], has_own_run_fn: bool
) -> Recognition:
    """The served version's catalogue is kept, but for what --drop-class names."""
    kept = Catalog.of(config.workdir.served(config.name)).without(config.gate.drop_class)
    catalog = kept.with_pictures(pictures, dataset.classes)
    choice = choose(dataset, config.recognizer, bool(catalog.products))
    if (
        has_own_run_fn
        and config.recognizer == "auto"
        and not (catalog.products or dataset.whole_photos)
    ):
        choice = Choice(False, "your `run_fn` makes the model")
    return Recognition.of(choice, config, catalog, pictures)
