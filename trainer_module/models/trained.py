"""A detector's weights by name, as pushed versions and checkpoints keep them. No TensorFlow."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from shelfsight.storage.version import ModelVersion
from shelfsight.support.errors import InputError

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class TrainedWeights:
    model: str
    classes: list[str]
    arrays: Arrays
    options: dict[str, Any] = field(default_factory=dict)  # Those that fine-tuning inherits.
    own_detector: bool = False  # Whether a module file's detector took the place of the model's.
    training_photos: bytes = b""  # So that a copied checkpoint still knows what it has seen.

    def save(self, file: Path, **more: Any) -> None:
        named: dict[str, Any] = {f"weights/{name}": array for name, array in self.arrays.items()}
        named |= {"options": json.dumps(self.options), "own_detector": self.own_detector}
        if self.training_photos:
            named["training_photos"] = np.frombuffer(self.training_photos, np.uint8)
        with file.open("wb") as stream:
            np.savez(stream, model=self.model, classes=self.classes, **named, **more)

    @classmethod
    def load(cls, file: Path) -> "TrainedWeights":
        with file.open("rb") as stream, np.load(stream) as stored:
            names = [name for name in stored if name.startswith("weights/")]
            return cls(
                str(stored["model"]),
                stored["classes"].tolist(),
                {name.removeprefix("weights/"): stored[name] for name in names},
                json.loads(str(stored.get("options", "{}"))),
                bool(stored.get("own_detector")),
                bytes(stored.get("training_photos", b"")),
            )

    def for_classes(self, classes: list[str], fresh: Arrays) -> Arrays:
        """These weights for another class list, matched by name. New classes start as `fresh`.

        A layer called `classes` has, for each anchor of a cell, one output and then one per class.
        """
        old_slots = {name.casefold(): slot for slot, name in enumerate(self.classes, 1)}
        kept = {0: 0} | {
            slot: old_slots[name.casefold()]
            for slot, name in enumerate(classes, 1)
            if name.casefold() in old_slots
        }
        arrays, before, after = dict(self.arrays), 1 + len(self.classes), 1 + len(classes)
        for name in arrays.keys() & fresh.keys():
            old, new = arrays[name], fresh[name].copy()
            fits = old.size * after == new.size * before and old.size % before == 0
            if "classes" in name.split(".") and fits:
                rows = old.reshape(-1, before)[:, list(kept.values())]
                new.reshape(-1, after)[:, list(kept)] = rows
                arrays[name] = new
        return arrays


def read_source(source: Path) -> tuple[Path, TrainedWeights]:
    """The weights file of a pushed version's folder or a checkpoint, and what it holds."""
    file = ModelVersion(source).weights_file if source.is_dir() else source
    try:
        return file, TrainedWeights.load(file)
    except (OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
        raise InputError(
            f"--fine-tune-from: {source} is neither a pushed version nor a checkpoint"
        ) from error
