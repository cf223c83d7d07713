"""Gets published weights from the Hugging Face hub, or checks a user's file of them."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from shelfsight.storage.files import copy, readable_on_disk
from shelfsight.support.digests import file_digest
from shelfsight.support.errors import InputError, ShelfsightError
from shelfsight.trainer_module.models.presets import PublishedWeights

_FILE = "model.safetensors"


def fetch(published: PublishedWeights) -> Path:
    """The hub's file, checked. Once it is in the hub's cache, this uses no network."""
    file = _download(published)
    if (found := file_digest(file)) != published.sha256:
        raise ShelfsightError(
            f"The download of {published.repository} is damaged or has been changed: its SHA-256 "
            f"is {found}, not {published.sha256}. Delete {file.resolve()} and try again, or pass "
            f"a file that you trust as {published.flag} FILE."
        )
    return file


def copy_in(folder: Path, published: PublishedWeights) -> Path:
    stored = folder / f"{published.repository}.safetensors"
    if not stored.exists():
        stored.parent.mkdir(parents=True, exist_ok=True)
        copy(fetch(published), stored)
    return stored


def check(published: PublishedWeights, file: Path) -> None:
    """A user's file may hold other weights of the same network, so its digest is free."""
    if not fits(published, file):
        raise InputError(f"{published.flag}: {file} is not the {_FILE} of {published.repository}")


def fits(published: PublishedWeights, file: Path) -> bool:
    name, shape = published.landmark
    try:
        with readable_on_disk(file) as local, safe_open(local, "numpy") as tensors:
            return tensors.get_slice(name).get_shape() == shape
    except (SafetensorError, OSError):
        return False


def is_downloaded(published: PublishedWeights) -> bool:
    return _in_cache(published) is not None


def _in_cache(published: PublishedWeights) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(published.repository, _FILE)
    return Path(cached) if isinstance(cached, str) else None


def _download(published: PublishedWeights) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return _in_cache(published) or Path(hf_hub_download(published.repository, _FILE))
    except Exception as error:  # The hub's client passes on those of its transports.
        raise ShelfsightError(
            f"Could not download {published.called} ({type(error).__name__}). Set HF_ENDPOINT "
            "to a mirror of the Hugging Face hub that you can reach, or get "
            f"https://huggingface.co/{published.repository}/resolve/main/{_FILE} on a machine "
            f"with a network, and pass it as {published.flag} FILE."
        ) from error
