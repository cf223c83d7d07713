"""The encoder's features of all that it has seen, so that a run pays only for what is new."""

import io
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from shelfsight.storage.atomic import write_whole

EXAMPLES = "examples"  # The folder of training crops and catalogue. Eval crops lie by detector.


class EmbeddingCache:
    """Files are only ever added, so processes need no lock and a bucket will do."""

    def __init__(self, folder: Path, encoder: str) -> None:
        self._folder = folder / encoder[:16]
        self._stored: dict[str, np.ndarray] = {}
        self._new: dict[str, np.ndarray] = {}
        for file in self._folder.glob("*.npz"):
            with suppress(BadZipFile, EOFError, ValueError):  # What is damaged is computed again.
                arrays = np.load(io.BytesIO(file.read_bytes()))
                self._stored |= zip(arrays["keys"].tolist(), arrays["features"], strict=True)

    def __contains__(self, key: str) -> bool:
        return key in self._stored

    def __getitem__(self, key: str) -> np.ndarray:
        return self._stored[key]

    def __setitem__(self, key: str, features: np.ndarray) -> None:
        self._stored[key] = self._new[key] = features

    def get(self, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self:
            self[key] = compute()
        return self[key]

    def save(self) -> None:
        new, self._new = self._new, {}
        if new:
            content = io.BytesIO()
            np.savez(content, keys=list(new), features=list(new.values()))
            write_whole(self._folder / f"{secrets.token_hex(8)}.npz", content.getvalue())
