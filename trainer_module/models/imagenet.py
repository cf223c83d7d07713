"""The published ImageNet weights that a detector starts from. Only `read` needs TensorFlow."""

import pkgutil
from pathlib import Path

from safetensors.numpy import load_file

from shelfsight.storage.files import readable_on_disk
from shelfsight.trainer_module.models import published
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.trained import Arrays


def fetch(model: str) -> Path:
    return published.fetch(DETECTORS[model].weights)


def check(model: str, file: Path) -> None:
    published.check(DETECTORS[model].weights, file)


def read(model: str, file: Path) -> Arrays:
    convert = pkgutil.resolve_name(DETECTORS[model].weights.convert)
    with readable_on_disk(file) as local:
        return convert(load_file(local))
