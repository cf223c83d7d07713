"""The published ImageNet weights that a detector starts from. Only `read` needs TensorFlow."""

import pkgutil
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from shelfsight.storage.files import readable_on_disk
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.trainer_module.models.presets import DETECTORS
from shelfsight.trainer_module.models.trained import Arrays

_FILE = "model.safetensors"


def fetch(model: str) -> Path:
    """The hub's file, checked. Once it is in the hub's cache, this uses no network."""
    published = DETECTORS[model].weights
    file = _download(published.repository)
    if (found := file_digest(file)) != published.sha256:
        raise ShelfsightError(
            f"The download of {published.repository} is damaged or has been changed: its SHA-256 "
            f"is {found}, not {published.sha256}. Delete {file.resolve()} and try again, or pass "
            "a file that you trust as --weights FILE."
        )
    return file


def check(model: str, file: Path) -> None:
    """A user's file may hold other weights of the same network, so its digest is free."""
    published = DETECTORS[model].weights
    name, shape = published.landmark
    try:
        with readable_on_disk(file) as local, safe_open(local, "numpy") as tensors:
            fits = tensors.get_slice(name).get_shape() == shape
    except (SafetensorError, OSError):
        fits = False
    if not fits:
        raise InputError(f"--weights: {file} is not the {_FILE} of {published.repository}")


def read(model: str, file: Path) -> Arrays:
    convert = pkgutil.resolve_name(DETECTORS[model].weights.convert)
    with readable_on_disk(file) as local:
        return convert(load_file(local))


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:  # The hub's client passes on those of its transports.
        raise ShelfsightError(
            f"Could not download the ImageNet weights ({type(error).__name__}). Set HF_ENDPOINT "
            "to a mirror of the Hugging Face hub that you can reach, or get "
            f"https://huggingface.co/{repository}/resolve/main/{_FILE} on a machine with a "
            "network, and pass it as --weights FILE."
        ) from error
