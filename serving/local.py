"""A model in this process, with no server."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np

from shelfsight.serving.image_source import (
    ImageSource,
    as_model_input,
    as_photo,
    is_one_image,
    naming_the_damage,
    naming_the_image,
)
from shelfsight.serving.limits import RUNNING_AT_ONCE
from shelfsight.serving.prediction import Prediction, check_threshold, read_outputs
from shelfsight.storage.locating import locate
from shelfsight.storage.version import ModelVersion
from shelfsight.support.environment import NVIDIA_DRIVER, set_local_defaults
from shelfsight.support.errors import ShelfsightError

if TYPE_CHECKING:
    from shelfsight.serving.runtime.chain import Chain
    from shelfsight.serving.runtime.model import LoadedModel

Answer = tuple[int, int, dict[str, np.ndarray]]  # The photo's width and height, and the outputs.


class Model:
    """One version of a model. Threads may share it."""

    def __init__(self, path: str | os.PathLike[str], name: str | None = None) -> None:
        self.name, self.version, self.files = locate(Path(path), name)
        self.classes = self.files.classes()
        self._run = _fastest_way(self.files)

    def __repr__(self) -> str:
        return f"<Shelfsight model {self.name}, version {self.version}>"

    @overload
    def detect(self, images: ImageSource, threshold: float | None = None) -> Prediction: ...  # type: ignore[overload-overlap]

    @overload
    def detect(
        self, images: Iterable[ImageSource], threshold: float | None = None
    ) -> list[Prediction]: ...

    def detect(
        self, images: ImageSource | Iterable[ImageSource], threshold: float | None = None
    ) -> Prediction | list[Prediction]:
        """Takes a path, a file's bytes, a PIL image or an RGB array. A list gives a list.

        `threshold` is the lowest score that is kept. Default: the model's own.
        """
        check_threshold(threshold)
        if is_one_image(images):
            return self._detect(images, threshold)
        with ThreadPoolExecutor(RUNNING_AT_ONCE) as threads:
            return list(threads.map(partial(self._detect, threshold=threshold), images))  # type: ignore[arg-type]

    def _detect(self, source: ImageSource, threshold: float | None) -> Prediction:
        with naming_the_image(source):
            width, height, batch = self._run(source)
        outputs = {name: x.ravel().tolist() for name, x in batch.items()}
        found = read_outputs(outputs, width, height, threshold)
        return Prediction(width, height, self.name, self.version, *found, source)


def _fastest_way(version: ModelVersion) -> Callable[[ImageSource], Answer]:
    """Importing TensorFlow takes seconds, and most versions can do without."""
    from shelfsight.serving.runtime.lite_chain import lite_chain

    try:
        if not NVIDIA_DRIVER.exists() and (chain := lite_chain(version)):
            return partial(_in_litert, chain)
    except (OSError, ValueError, KeyError) as error:
        raise ShelfsightError(f"{version.folder} can't be loaded: {error}") from error
    set_local_defaults()
    from shelfsight.serving.runtime.model import load_version

    return partial(_in_tensorflow, load_version(version.folder))


def _in_tensorflow(model: "LoadedModel", source: ImageSource) -> Answer:
    image = as_model_input(source)
    with naming_the_damage(image, ShelfsightError):
        return image.width, image.height, model.run([image.content])


def _in_litert(chain: "Chain", source: ImageSource) -> Answer:
    from shelfsight.serving.runtime.lite_network import busy

    with busy(), as_photo(source) as photo:
        outputs = chain.detect(photo)
    return *photo.size, outputs
