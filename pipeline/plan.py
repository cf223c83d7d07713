"""All that a run settles before TFX starts. What can be refused is refused here."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from shelfsight.data.annotation import Dataset
from shelfsight.data.manifest import MANIFEST_FILE, manifest_files, records_key
from shelfsight.data.reading import read_dataset, require_trainable
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.pipeline.config.beam_args import runs_in_this_process
from shelfsight.pipeline.config.options import flag_of
from shelfsight.pipeline.config.run_config import RunConfig
from shelfsight.pipeline.extension import Extension, extension_in
from shelfsight.pipeline.fine_tuning import photos_of_source
from shelfsight.pipeline.history.records import RunFacts, Runner
from shelfsight.pipeline.history.store import connection_config
from shelfsight.pipeline.preflight import check_against_served, gate_options_for
from shelfsight.pipeline.recipe import classifier_recipe, recipe_of
from shelfsight.pipeline.recognition import Recognition, plan_recognition, read_pictures
from shelfsight.storage import publishing
from shelfsight.storage.atomic import write_whole
from shelfsight.storage.model_locks import versions_lock
from shelfsight.storage.paths import in_bucket, place, tfx_takes
from shelfsight.storage.version import starting_point
from shelfsight.support.errors import InputError
from shelfsight.support.logs import command_log
from shelfsight.support.phrases import listed
from shelfsight.trainer_module.config import TrainerConfig, trainer_config
from shelfsight.trainer_module.models import published
from shelfsight.trainer_module.models.choice import (
    FAST,
    FOR_FEW_PHOTOS,
    DetectorChoice,
    choose_detector,
    training_views,
)
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.recognizer.choice import has_few_photos
from shelfsight.trainer_module.options import AUTO


@dataclass(frozen=True)
class RunPlan:
    config: RunConfig
    dataset: Dataset
    recognition: Recognition = Recognition()
    training: TrainerConfig = field(default_factory=TrainerConfig)
    detector: str = ""  # Which one it is, and why.
    detector_recipe: str = ""
    extension: Extension = Extension()
    manifest: bytes = b""
    photos: TrainingPhotos = TrainingPhotos()  # All that the model will have trained on.
    source_weights: bytes | None = None  # Of the model that is fine-tuned.
    warnings: tuple[str, ...] = ()

    @property
    def recipe(self) -> str:
        return self.recognition.recipe(self.detector_recipe)

    @property
    def manifest_digest(self) -> str:
        return records_key(self.dataset)

    @property
    def checkpoint_key(self) -> str:
        return place(self.training["checkpoint_dir"]).name

    def facts(self, runner: Runner) -> RunFacts:
        return RunFacts(
            name=self.config.name,
            runner=runner,
            data=self.config.data_url or self.dataset.named,
            options=self.config.recorded_options(),
            recipe=self.recipe,
            detector_recipe=self.detector_recipe,
            detector=self.detector,
            recognizer=self.recognition.reason,
            labels=self.manifest_digest,
            checkpoints=self.checkpoint_key,
        )

    def write_inputs(self) -> None:
        """Puts what the components start from into the work folder."""
        self.recognition.write_inputs(self.config)
        workdir, name = self.config.workdir, self.config.name
        if self.config.publish:
            publishing.set_target(workdir, name, self.config.publish)
        labels = workdir.labels_dir(name, self.manifest_digest)
        write_whole(labels / MANIFEST_FILE, self.manifest)
        start = starting_point(workdir.checkpoints_dir(name) / self.checkpoint_key)
        start.write_training_photos(self.photos)
        if self.source_weights:
            write_whole(start.weights_file, self.source_weights)


def plan_run(config: RunConfig, extension: Extension | None = None) -> RunPlan:
    """Reads the data and fetches the starting weights. It writes nothing to a new work folder."""
    workdir, name = config.workdir, config.name
    _check_workdir(config)
    dataset = read_dataset(config.sources, show_progress=True)
    require_trainable(dataset, config.skip_invalid)
    pictures, warnings = read_pictures(config, dataset)
    if extension is None:
        with command_log("run") if config.training.module_file else nullcontext():
            extension = extension_in(config.training)
    # With no shared disk, Beam's workers read the photos from the bucket, if they can.
    url = config.data_url or ""
    root: Path = place(url) if in_bucket(workdir.root) and tfx_takes(url) else dataset.root
    manifest = manifest_files(replace(dataset, root=root))[MANIFEST_FILE]
    photos = TrainingPhotos.of(dataset.only("train").images)

    # A rollback moves the very versions that are read here.
    with versions_lock(workdir, name) if workdir.all_versions(name) else nullcontext():
        recognition = plan_recognition(config, dataset, pictures, extension.has_own_run_fn)
        plan = RunPlan(
            config, dataset, recognition, extension=extension, manifest=manifest, photos=photos
        )
        plan = _as_classifier(plan) if dataset.whole_photos else _with_training(plan)
        config = plan.config.model_copy(update={"gate": gate_options_for(config, plan.recipe)})
        classes = [*dataset.classes, *recognition.catalog.products]
        warnings += check_against_served(config, dataset, Learnt(classes, plan.photos), plan.recipe)
    return replace(plan, config=config, warnings=(*plan.warnings, *warnings))


def _as_classifier(plan: RunPlan) -> RunPlan:
    """Nothing trains, but the list of training photos lies where a Trainer would find it."""
    recipe, given = classifier_recipe(plan.dataset), plan.config.training
    folder = plan.config.tfx_workdir.checkpoints_dir(plan.config.name) / recipe[:16]
    unused = [flag_of(option) for option in given.model_dump(exclude_defaults=True)]
    warnings = (f"A classifier trains no detector, so it ignores {listed(unused)}.",) * bool(unused)
    training = TrainerConfig(checkpoint_dir=str(folder))
    return replace(plan, training=training, detector_recipe=recipe, warnings=warnings)


def _with_training(plan: RunPlan) -> RunPlan:
    dataset, choice = plan.dataset, _choose_detector(plan)
    tiles = choice.tiling.side if choice.tiling else "off"
    options = plan.config.training.model_copy(update={"model": choice.model, "tiles": tiles})
    if (copies := plan.config.hub_copies) and not (options.weights or options.fine_tune_from):
        weights = published.copy_in(copies, DETECTORS[choice.model].weights)
        options = options.model_copy(update={"weights": weights})
    config = plan.config.model_copy(update={"training": options})
    plan = replace(plan, config=config, detector=choice.reason)
    source = options.fine_tune_from and config.workdir.follow(options.fine_tune_from)
    settled: dict[str, object] = {
        "fine_tune_from": source,
        "module_file": plan.extension.training_file,
    }
    # Not for a catalogue alone, which must never be a reason to train again.
    if plan.recognition.config and has_few_photos(dataset) and not options.steps:
        steps = options.total_steps(training_views(dataset, choice.tiling), only_finds=True)
        if not options.schedule_problem(steps):
            settled |= {"steps": steps}
    options = options.model_copy(update=settled)
    checkpoints = config.tfx_workdir.checkpoints_dir(config.name)
    training = trainer_config(options, dataset, checkpoints, choice.tiling)
    training["run_fn"] = plan.extension.run_fn
    if source:
        weights_file = place(training["weights"]["file"])
        plan = replace(plan, source_weights=weights_file.read_bytes())
        start = starting_point(place(training["checkpoint_dir"]))
        training["weights"]["file"] = str(start.weights_file)
        if earlier := photos_of_source(weights_file):
            plan = replace(plan, photos=plan.photos.after(earlier))
        else:
            warning = (
                f"{source} does not record its training photos, so the score is too high "
                "if any of them is an eval photo now."
            )
            plan = replace(plan, warnings=(warning,))
    return replace(plan, training=training, detector_recipe=recipe_of(dataset, training))


def _choose_detector(plan: RunPlan) -> DetectorChoice:
    """What the user brings leaves `auto` less to choose."""
    options, settled = plan.config.training, {}
    if options.model == AUTO and options.weights:
        is_dino = published.fits(DETECTORS[FOR_FEW_PHOTOS].weights, options.weights)
        settled["model"] = FOR_FEW_PHOTOS if is_dino else FAST
    elif options.model == AUTO and plan.extension.training_file:
        settled["model"] = FAST
    if options.tiles == AUTO and plan.extension.has_own_run_fn:
        settled["tiles"] = "off"
    return choose_detector(plan.dataset, options.model_copy(update=settled))


def _check_workdir(config: RunConfig) -> None:
    connection_config(config.workdir)
    config.workdir.check_format()
    if config.publish and config.publish != publishing.OFF:
        publishing.check_target(config.workdir, config.name, config.publish)
    if config.workdir.root.resolve() in config.sources:
        raise InputError("--workdir is the data folder. Name a folder of its own.")
    if "[" in str(config.workdir.root) and not runs_in_this_process(config.beam_args):
        raise InputError("--workdir: Beam's worker processes can't use a path that holds `[`.")
