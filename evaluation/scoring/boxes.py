"""One image's labels and detections as arrays, and how much their boxes overlap."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shelfsight.data.annotation import Detection, LabelledObject

Pairs = tuple[np.ndarray, np.ndarray]
"""Indices of detections, and of the labelled boxes that they are paired with."""


@dataclass(frozen=True)
class GroundTruth:
    names: np.ndarray  # [G] str
    boxes: np.ndarray  # [G, 4] xmin, ymin, xmax, ymax in pixels
    difficult: np.ndarray  # [G] bool

    @classmethod
    def of(cls, objects: Sequence[LabelledObject]) -> "GroundTruth":
        return cls(
            name_array(item.name for item in objects),
            np.array([item.box for item in objects], float).reshape(-1, 4),
            np.array([item.difficult for item in objects], bool),
        )

    def __getitem__(self, rows: np.ndarray) -> "GroundTruth":
        return GroundTruth(self.names[rows], self.boxes[rows], self.difficult[rows])


@dataclass(frozen=True)
class RankedDetections:
    """Detections by falling score. Equal scores keep the model's order."""

    names: np.ndarray  # [D] str
    scores: np.ndarray  # [D]
    boxes: np.ndarray  # [D, 4] xmin, ymin, xmax, ymax in pixels

    @classmethod
    def of(cls, detections: Sequence[Detection]) -> "RankedDetections":
        return cls(
            name_array(item.name for item in detections),
            np.array([item.score for item in detections], float),
            np.array([item.box for item in detections], float).reshape(-1, 4),
        )._ranked()

    @classmethod
    def from_outputs(
        cls, outputs: Mapping[str, np.ndarray], width: int, height: int
    ) -> "RankedDetections":
        """From one image's rows of the SavedModel's outputs."""
        count = int(np.asarray(outputs["num_detections"]).item())
        corners = np.clip(outputs["detection_boxes"][:count, [1, 0, 3, 2]], 0, 1)
        return cls(
            name_array(name.decode() for name in outputs["detection_names"][:count]),
            outputs["detection_scores"][:count].astype(float),
            to_pixels(corners, width, height),
        )._ranked()

    def __getitem__(self, rows: np.ndarray | slice) -> "RankedDetections":
        return RankedDetections(self.names[rows], self.scores[rows], self.boxes[rows])

    def first_guesses(self) -> "RankedDetections":
        """A recognizer lists a box once for each name that it may have."""
        return self[np.sort(np.unique(self.boxes, axis=0, return_index=True)[1])]

    def all_named(self, name: str) -> "RankedDetections":
        first = self.first_guesses()
        return RankedDetections(name_array([name] * len(first.names)), first.scores, first.boxes)

    def _ranked(self) -> "RankedDetections":
        # A diverged model answers NaN, which must score nothing and not spoil the sums.
        finite = self[np.isfinite(self.scores) & np.isfinite(self.boxes).all(axis=1)]
        return finite[np.argsort(-finite.scores, kind="stable")]


def name_array(names: Iterable[str]) -> np.ndarray:
    """Interned, so that a million detections share a few strings, also when pickled."""
    return np.array([sys.intern(name) for name in names], object)


def to_pixels(fractions: ArrayLike, width: int, height: int) -> np.ndarray:
    """Pixel corners [N, 4] from float32 fractions of the image's size.

    Multiplying alone turns 100 into 99.999997, which moves a box across an overlap threshold or
    a size limit that it lies exactly on. So take the shortest decimal that gives the same fraction.
    """
    stored = np.asarray(fractions, np.float32).reshape(-1, 4)
    size = np.array([width, height, width, height], float)
    pixels = product = stored * size
    for decimals in (3, 2, 1, 0):
        short = product.round(decimals)
        pixels = np.where((short / size).astype(np.float32) == stored, short, pixels)
    return pixels


def areas(boxes: np.ndarray, extra_pixel: int = 0) -> np.ndarray:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2] + extra_pixel, 0)
    return sides[..., 0] * sides[..., 1]


def overlaps(
    found: np.ndarray, truth: np.ndarray, extra_pixel: int = 0, crowd: np.ndarray | bool = False
) -> np.ndarray:
    """Intersection over union of boxes [..., 4]. For a `crowd` box, over the detection's area."""
    start, end = np.maximum(found, truth)[..., :2], np.minimum(found, truth)[..., 2:]
    shared, own = areas(np.concatenate([start, end], -1), extra_pixel), areas(found, extra_pixel)
    union = np.where(crowd, own, own + areas(truth, extra_pixel) - shared)
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def touching_pairs(found: RankedDetections, truth: GroundTruth) -> Pairs:
    """Those of one class that lie within a pixel of each other: the few that may match."""
    numbers = {name: number for number, name in enumerate(truth.names)}
    of_found = np.array([numbers.get(name, -1) for name in found.names], int)
    near = of_found[:, None] == np.array([numbers[name] for name in truth.names], int)
    one, other = found.boxes.T[:, :, None], truth.boxes.T.copy()  # Contiguous, for speed.
    for axis in (0, 1):
        near &= (one[axis] <= other[axis + 2] + 1) & (other[axis] <= one[axis + 2] + 1)
    return np.divmod(np.flatnonzero(near), max(len(truth.names), 1))
