"""What a labelled folder holds, and what a model finds, as plain values."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

Box = tuple[float, float, float, float]
"""xmin, ymin, xmax, ymax in pixels of the upright image."""

Split = Literal["train", "eval"]
SPLITS: tuple[Split, ...] = ("train", "eval")
TRUSTED_EVAL_IMAGES = 20


@dataclass(frozen=True, slots=True)
class LabelledObject:
    name: str
    box: Box
    difficult: bool = False
    truncated: bool = False

    @property
    def area(self) -> float:
        return (self.box[2] - self.box[0]) * (self.box[3] - self.box[1])


@dataclass(frozen=True, slots=True)
class Detection:
    name: str
    score: float
    box: Box


@dataclass(frozen=True, slots=True)
class LabelledImage:
    file: str  # Under the data folder, with forward slashes.
    split: Split
    width: int
    height: int
    objects: tuple[LabelledObject, ...]
    sha256: str  # Of the image file.
    fingerprint: bytes = field(default=b"", compare=False, repr=False)  # See splits/repeats.py.

    @property
    def record_name(self) -> str:
        """`file` as text, also where its name holds bytes that are none."""
        return self.file.encode(errors="backslashreplace").decode()


@dataclass(frozen=True, slots=True)
class Problem:
    file: str  # Under the data folder, or "." for all of it.
    severity: Literal["warning", "error"]
    message: str


@dataclass(frozen=True)
class Dataset:
    """The labels of a folder. Pixels stay on disk."""

    root: Path
    images: tuple[LabelledImage, ...]
    problems: tuple[Problem, ...]
    split_by_hash: bool = False  # Otherwise the folder has its own split.
    whole_photos: bool = False  # Each photo has a class, kept as one box around all of it.
    format: str = ""  # Of its labels. Several are joined by commas.
    named: str = field(
        default="", compare=False
    )  # As the user did. `root` may be a scratch folder.

    def only(self, split: Split) -> "Dataset":
        return replace(self, images=tuple(i for i in self.images if i.split == split))

    @property
    def classes(self) -> dict[str, int]:
        """Box counts by class, in the order of their labels, which start at 1."""
        counts = Counter(item.name for image in self.images for item in image.objects)
        return dict(sorted(counts.items()))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def skipped_files(self) -> list[str]:
        return sorted({error.file for error in self.errors})

    @property
    def digest(self) -> str:
        """Changes with any image, label or split, and not with where the folder lies."""
        digest = hashlib.sha256(b"whole photos" * self.whole_photos)
        for image in self.images:
            objects = [(o.name, o.box, o.difficult, o.truncated) for o in image.objects]
            digest.update(json.dumps([image.file, image.split, image.sha256, objects]).encode())
        return digest.hexdigest()
