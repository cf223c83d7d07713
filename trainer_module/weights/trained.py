"""The weights of one of our detectors, as pushed versions and checkpoints keep them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from shelfsight.storage.version import ModelVersion
from shelfsight.support.errors import InputError
from shelfsight.trainer_module.weights.imagenet import Arrays

CLASS_LAYERS = "classes."
"""Layers named so have, for each default box of a cell, one output and then one per class."""


@dataclass(frozen=True)
class TrainedWeights:
    model: str
    classes: list[str]
    arrays: Arrays
    options: dict[str, Any] = field(default_factory=dict)  # Those that fine-tuning inherits.

    def save(self, file: Path, **more: Any) -> None:
        named: dict[str, Any] = {f"weights/{name}": array for name, array in self.arrays.items()}
        named["options"] = json.dumps(self.options)
        with file.open("wb") as stream:
            np.savez(stream, model=self.model, classes=self.classes, **named, **more)

    @classmethod
    def load(cls, file: Path) -> "TrainedWeights":
        with file.open("rb") as stream, np.load(stream) as stored:
            names = [name for name in stored if name.startswith("weights/")]
            arrays = {name.removeprefix("weights/"): stored[name] for name in names}
            options = json.loads(str(stored.get("options", "{}")))
            return cls(str(stored["model"]), stored["classes"].tolist(), arrays, options)

    def without_classes(self) -> Arrays:
        return {name: a for name, a in self.arrays.items() if not name.startswith(CLASS_LAYERS)}

    def for_classes(self, classes: list[str], fresh: Arrays) -> Arrays:
        """These weights for another class list, matched by name. New classes start as `fresh`."""
        old_slots = {name.casefold(): slot for slot, name in enumerate(self.classes, 1)}
        kept = {0: 0} | {
            slot: old_slots[name.casefold()]
            for slot, name in enumerate(classes, 1)
            if name.casefold() in old_slots
        }
        arrays = dict(self.arrays)
        for name, old in self.arrays.items():
            if name.startswith(CLASS_LAYERS):
                new = fresh[name].reshape(-1, len(classes) + 1).copy()
                new[:, list(kept)] = old.reshape(-1, len(self.classes) + 1)[:, list(kept.values())]
                arrays[name] = new.reshape(fresh[name].shape)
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


def locate(model: str, source: Path) -> Path:
    """The weights file of a source that suits `model`."""
    file, weights = read_source(source)
    if (found := weights.model) != model:
        raise InputError(f"--fine-tune-from: {source} is an {found}; add --model {found}")
    return file
