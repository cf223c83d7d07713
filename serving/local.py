"""A model in this process, with no server."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import overload

from shelfsight.serving.image_source import (
    ImageSource,
    as_model_input,
    is_one_image,
    naming_the_image,
)
from shelfsight.serving.limits import RUNNING_AT_ONCE
from shelfsight.serving.prediction import Prediction, check_threshold, read_outputs
from shelfsight.storage.locating import locate
from shelfsight.support.environment import set_local_defaults


class Model:
    """One version of a model. Threads may share it."""

    def __init__(self, path: str | os.PathLike[str], name: str | None = None) -> None:
        self.name, self.version, self.files = locate(Path(path), name)
        self.classes = self.files.classes()
        set_local_defaults()
        from shelfsight.serving.runtime.model import load_version  # TensorFlow takes seconds.

        self.loaded = load_version(self.files.folder)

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
            image = as_model_input(source)
        outputs = {name: x.ravel() for name, x in self.loaded.run([image.content]).items()}
        found = read_outputs(outputs, image.width, image.height, threshold)  # type: ignore[arg-type]
        return Prediction(image.width, image.height, self.name, self.version, *found, source)
