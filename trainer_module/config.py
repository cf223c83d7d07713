"""The `custom_config` of Transform and the Trainer, which is also what their cache is keyed on."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypedDict

from shelfsight.data.annotation import Dataset
from shelfsight.storage.version import ModelVersion
from shelfsight.support.digests import code_digest, file_digest, source_digest
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.models import imagenet, trained
from shelfsight.trainer_module.models.choice import training_views
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.options import INHERITED, TrainingOptions
from shelfsight.transforms.tiling import Tiling

_SHARED_CODE = ("transforms", "data/record_keys.py", "data/limits.py")


class StartingWeights(TypedDict):
    source: str
    file: str
    sha256: str


class TrainerConfig(TypedDict, total=False):
    """A dictionary, since TFX hands it to `run_fn` as JSON."""

    options: dict[str, Any]
    weights: StartingWeights
    code: str
    module_sha256: str
    classes: list[str]
    train_images: int
    train_views: int
    tiling: dict[str, Any] | None
    checkpoint_dir: str
    run_fn: str  # The pipeline adds it.


def transform_config(training: TrainerConfig) -> dict[str, Any]:
    return {
        **{name: training["options"][name] for name in ("input_size", "resize_method")},
        "tiling": training["tiling"],
        "code": source_digest(*_SHARED_CODE),
    }


def inherited_options(source: Path) -> dict[str, Any]:
    """The settings of a version's folder or a checkpoint that fine-tuning takes unless given."""
    _, weights = trained.read_source(source)
    known = weights.options or _options_beside(source)
    return {"model": weights.model} | {name: known[name] for name in INHERITED & known.keys()}


def _options_beside(source: Path) -> dict[str, Any]:
    """Weights of 0.2.0 hold no options. A version has some, and a checkpoint's job has all."""
    if source.is_dir():
        return ModelVersion(source).settings()
    folder = source.absolute().parent  # WORKDIR/checkpoints/NAME/DIGEST
    runs = folder.parent.parent.parent / "runs" / folder.parent.name
    jobs = (json.loads(file.read_bytes()) for file in runs.glob("*/Trainer/model_run/*/job.json"))
    return next((j["options"] for j in jobs if Path(j["checkpoint_dir"]).name == folder.name), {})


def trainer_config(
    options: TrainingOptions, dataset: Dataset, checkpoint_root: Path, tiling: Tiling | None = None
) -> TrainerConfig:
    """Checks the options against the data. Finds the starting weights, or downloads them."""
    views = training_views(dataset, tiling)
    if problem := options.schedule_problem(options.total_steps(views)):
        raise InputError(f"{problem}, which follow the data's size unless --steps is given.")
    if options.fine_tune_from:
        file = _fine_tuned_file(options, options.fine_tune_from)
        source = str(options.fine_tune_from)
    elif options.weights:
        imagenet.check(options.model, options.weights)
        file, source = options.weights, str(options.weights)
    else:
        file, source = imagenet.fetch(options.model), DETECTORS[options.model].weights.repository
    config: TrainerConfig = {
        "options": options.model_dump(mode="json"),
        "weights": {"source": source, "file": str(file.absolute()), "sha256": file_digest(file)},
        "code": source_digest("trainer_module", *_SHARED_CODE),
        "classes": list(dataset.classes),
        "train_images": len(dataset.only("train").images),
        "train_views": views,
        "tiling": tiling.model_dump(mode="json") if tiling else None,
    }
    if options.module_file:
        config["module_sha256"] = _module_digest(options.module_file)
    # So that a run never resumes the checkpoints of other data, options or code.
    key = [*what_shapes_the_model(config), config["classes"], dataset.only("train").digest]
    name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]
    config["checkpoint_dir"] = str(checkpoint_root / name)
    return config


def _fine_tuned_file(options: TrainingOptions, source: Path) -> Path:
    file, weights = trained.read_source(source)
    if (found := weights.model) != options.model:
        raise InputError(f"--fine-tune-from: {source} is another detector; add --model {found}")
    if weights.own_detector and not options.module_file:
        raise InputError(f"--fine-tune-from: {source} has its own detector; add its --module-file")
    return file


def _module_digest(file: Path) -> str:
    try:
        return code_digest(file)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"--module-file: {file} can't be read as Python: {error}") from error


def what_shapes_the_model(config: TrainerConfig) -> list[Any]:
    """The parts of a `trainer_config` that decide the weights. Where files lie is not one."""
    incidental = ("weights", "fine_tune_from", "module_file", "checkpoint_seconds")
    options = {name: value for name, value in config["options"].items() if name not in incidental}
    code = config["code"], config.get("module_sha256")
    return [options, config["tiling"], config["weights"]["sha256"], *code]
