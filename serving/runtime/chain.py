"""Leads a photo through a version's stages, whichever runtime runs each."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

import numpy as np

from shelfsight.serving.runtime.lite_encoder import LiteEncoder
from shelfsight.serving.runtime.lite_network import busy, cores_to_use
from shelfsight.serving.runtime.photo import Photo
from shelfsight.serving.turns import CallerLeft, IsWanted, always
from shelfsight.storage.embeddings import EmbeddingCache
from shelfsight.storage.version import (
    CROP,
    DECODE,
    NAME,
    NETWORK,
    PICTURE,
    PLACE,
    PROJECT,
    SUPPRESS,
)

Tensors = dict[str, np.ndarray]
Stage = Callable[..., Tensors]
OF_A_PHOTO = (DECODE, CROP, PICTURE)  # These take a `Photo` first.


@dataclass
class Chain:
    """Each answer is a batch of one."""

    stages: dict[str, Stage]
    encoder: LiteEncoder | None
    tiles_at_once: int = 1  # A GPU gains from a batch.
    cache: EmbeddingCache | None = None  # For those who ask about the same photos again.

    def detect(self, photo: Photo, is_wanted: IsWanted = always) -> Tensors:
        if not self.encoder:
            return self.stages[SUPPRESS](**self.candidates(photo, is_wanted))
        if CROP in self.stages:
            objects = self.stages[CROP](photo, **self.candidates(photo, is_wanted))
        else:
            objects = self.stages[PICTURE](photo)
        features = self._features(objects.pop("crops"), is_wanted)
        return self.stages[NAME](**objects, features=features)

    def embed(self, photo: Photo, is_wanted: IsWanted = always) -> Tensors:
        features = self._features(self.stages[PICTURE](photo)["crops"], is_wanted)
        return self.stages[PROJECT](features=features)

    def candidates(self, photo: Photo, is_wanted: IsWanted = always) -> Tensors:
        decoded = self.stages[DECODE](photo)
        if PLACE not in self.stages:
            return self.stages[NETWORK](**decoded)

        def of_tiles(start: int) -> Tensors:
            if not is_wanted():
                raise CallerLeft
            with busy():
                tiles = {name: x[start : start + self.tiles_at_once] for name, x in decoded.items()}
                return self.stages[PLACE](
                    **self.stages[NETWORK](pixels=tiles.pop("pixels")), **tiles
                )

        # A core for each tile is a quarter faster than all cores on one.
        with ThreadPoolExecutor(cores_to_use()) as threads:
            starts = range(0, len(decoded["windows"]), self.tiles_at_once)
            placed = list(threads.map(of_tiles, starts))
        return {name: x.reshape(1, -1, x.shape[-1]) for name, x in joined(placed).items()}

    def _features(self, crops: np.ndarray, is_wanted: IsWanted) -> np.ndarray:
        assert self.encoder, "Without one, TensorFlow runs the whole signature."
        rows = np.empty((len(crops), self.encoder.width), np.float32)
        for index, crop in enumerate(crops):
            if not is_wanted():  # A full shelf takes many seconds.
                raise CallerLeft
            encode = partial(self.encoder.features, crop)
            rows[index] = (
                self.cache.get(sha256(crop).hexdigest(), encode) if self.cache else encode()
            )
        return rows


def joined(batches: list[Tensors]) -> Tensors:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
