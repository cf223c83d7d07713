"""The `custom_config` of Transform and the Trainer, which is also what their cache is keyed on."""

import hashlib
import json
from pathlib import Path
from typing import Any

from shelfsight.data.annotation import Dataset
from shelfsight.support.digests import file_digest, source_digest
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.trainer_module.weights import imagenet, trained

_SHARED_CODE = ("transforms", "data/record_keys.py", "data/limits.py")


def transform_config(options: TrainingOptions) -> dict[str, Any]:
    return {
        "input_size": options.input_size,
        "resize_method": options.resize_method,
        "code": source_digest(*_SHARED_CODE),
    }


def trainer_config(
    options: TrainingOptions, dataset: Dataset, checkpoint_root: Path
) -> dict[str, Any]:
    """Finds the starting weights, and downloads them if need be."""
    if options.fine_tune_from:
        file = trained.locate(options.model, options.fine_tune_from)
        source = str(options.fine_tune_from)
    elif options.weights:
        imagenet.check(options.model, options.weights)
        file, source = options.weights, str(options.weights)
    else:
        file, source = imagenet.fetch(options.model), imagenet.BACKBONES[options.model].repository
    config: dict[str, Any] = {
        "options": options.model_dump(mode="json"),
        "weights": {"source": source, "file": str(file.absolute()), "sha256": file_digest(file)},
        "code": source_digest("trainer_module", *_SHARED_CODE),
        "classes": list(dataset.classes),
        "train_images": len(dataset.only("train").images),
    }
    # So that a run never resumes the checkpoints of other data, options or code.
    key = [*what_shapes_the_model(config), config["classes"], dataset.only("train").digest]
    name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]
    return config | {"checkpoint_dir": str(checkpoint_root / name)}


def what_shapes_the_model(config: dict[str, Any]) -> list[Any]:
    """The parts of a `trainer_config` that decide the weights. Where files lie is not one."""
    incidental = ("weights", "fine_tune_from", "checkpoint_seconds")
    options = {name: value for name, value in config["options"].items() if name not in incidental}
    return [options, config["weights"]["sha256"], config["code"]]
