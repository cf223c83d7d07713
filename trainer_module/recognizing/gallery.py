"""The examples that a recognizer learns from: training crops and catalogue pictures."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from shelfsight.data.annotation import Dataset
from shelfsight.storage.catalog import Catalog, picture_file
from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.support.digests import source_digest
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.export.with_recognizer import ExportedDetector, crops_of
from shelfsight.trainer_module.models.recognizer import pack_shots
from shelfsight.trainer_module.models.recognizer.choice import training_crops
from shelfsight.trainer_module.models.recognizer.pack_shots import WHOLE

_PICTURES_PER_PRODUCT = 32
_MIDDLE = (0.18, 0.18, 0.82, 0.82)
_CROPPING = source_digest(
    *("transforms", "trainer_module/recognizing/gallery.py"),
    "trainer_module/models/recognizer/pack_shots.py",
)[:8]  # Code that cuts other crops must not find these embeddings.
_SECONDS_PER_SAVE = 30  # A run that is stopped goes on from there.

log = logging.getLogger("shelfsight.progress")


@dataclass(frozen=True)
class Example:
    name: str
    sha256: str  # Of its photo or picture.
    box: tuple[float, ...] | None = None  # As `crops_of` takes it. A picture has none.
    varied: bool = False  # A second view of a whole picture, which only a classifier has time for.

    @property
    def key(self) -> str:
        return f"{self.sha256}:{self.box}:{self.varied}:{_CROPPING}"


def uncached(examples: list[Example], cache: EmbeddingCache) -> list[Example]:
    return list({one.key: one for one in examples if one.key not in cache}.values())


@dataclass(frozen=True)
class Gallery:
    dataset: Dataset
    photos: Callable[[], Iterable[tuple[str, bytes]]]  # Training photos, by their records' names.
    catalog: Catalog
    catalog_dir: Path
    detector: ExportedDetector | None

    def examples(self) -> list[Example]:
        crops = []
        for image, item in training_crops(self.dataset):
            box = np.divide(item.box, (image.width, image.height) * 2)[[1, 0, 3, 2]]
            crops.append(Example(item.name, image.sha256, tuple(box.round(6).tolist())))
        products = self.catalog.products.items()
        plain = crops + [Example(n, d) for n, own in products for d in own[:_PICTURES_PER_PRODUCT]]
        return plain if self.detector else plain + [replace(e, varied=True) for e in plain]

    def embed(
        self,
        new: list[Example],
        encode: Callable[[np.ndarray], np.ndarray],
        cache: EmbeddingCache,
    ) -> None:
        """Adds to the cache those of the examples that these photos or the catalogue hold."""
        saved = time.monotonic()
        for done, (example, views) in enumerate(self.views(new), 1):
            mean = np.mean([encode(view) for view in views], axis=0)
            cache[example.key] = mean / np.linalg.norm(mean)
            if time.monotonic() - saved > _SECONDS_PER_SAVE:
                log.info("%d of %d", done, len(new))
                cache.save()
                saved = time.monotonic()
        cache.save()

    def views(self, examples: list[Example]) -> Iterator[tuple[Example, np.ndarray]]:
        """Each example with its one or two crops. A photo is decoded only if it is needed."""
        wanted = defaultdict(list)
        for example in examples:
            if example.box:
                wanted[example.sha256].append(example)
            else:
                yield example, self._crops(example, self._picture(example))
        digests = {image.record_name: image.sha256 for image in self.dataset.images}
        for file, content in self.photos() if wanted else ():
            for example in wanted.pop(digests[file], ()):
                yield example, self._crops(example, content)
            if not wanted:
                return

    def _picture(self, example: Example) -> bytes:
        file = picture_file(self.catalog_dir, example.sha256)
        if not file.exists():
            raise InputError(f"{file} is missing. Add the pictures of {example.name} again.")
        return file.read_bytes()

    def _crops(self, example: Example, content: bytes) -> np.ndarray:
        def cut(*boxes: ArrayLike) -> np.ndarray:
            return crops_of(content, np.array(boxes, np.float32)).numpy()

        if example.varied:  # A closer look would cut a pack shot's product, so that is mirrored.
            is_pack_shot = pack_shots.on_plain_ground(content) is not None
            return cut(WHOLE)[:, :, ::-1] if is_pack_shot else cut(_MIDDLE)
        if example.box or not self.detector:
            return cut(example.box or WHOLE)
        if (box := pack_shots.on_plain_ground(content)) is not None:
            return cut(box)
        objects = self.detector.objects(**self.detector.candidates(content))
        held = pack_shots.in_the_middle(objects.boxes.numpy(), objects.objectness.numpy())
        return cut(*held, WHOLE)  # The whole counts too: the detector never saw this product.
