"""Which detector a run trains, and at what scale. Only the training split has a say."""

import math
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from shelfsight.data.annotation import Dataset
from shelfsight.support.errors import InputError
from shelfsight.support.phrases import counted
from shelfsight.trainer_module.options import AUTO, TrainingOptions
from shelfsight.transforms.tiling import Tiling, largest_area

FAST, FOR_FEW_PHOTOS = "ssd_mobile", "ssd_dino"

# A box's size is the root of its area, in pixels of an input of this side.
_USUAL_INPUT, _TOO_SMALL, _WELL_SEEN = 320, 45, 64
_LEAST_GAIN = 1.25  # In size, for which tiles are worth their time.
_OVERLAPS = (0.25, 0.5)
_FEW_VIEWS, _FEW_TILES = 120, 4
# Products of one shape at one distance are easy to find, and there ssd_mobile's boxes are tighter.
_VARIED = 0.35


@dataclass(frozen=True)
class DetectorChoice:
    model: str
    tiling: Tiling | None
    reason: str


def choose_detector(dataset: Dataset, options: TrainingOptions) -> DetectorChoice:
    tiling, scale = choose_tiling(dataset, options.input_size, options.tiles)
    photos = len(dataset.only("train").images)
    area = photos * _area_in_tiles(dataset, tiling)
    are_few = area < _FEW_VIEWS and area <= _FEW_TILES * photos
    if options.model != AUTO:
        model, why = options.model, ""
    elif not (are_few and _variety(dataset) >= _VARIED):
        model, why = FAST, ""
    else:
        model = FOR_FEW_PHOTOS
        why = (
            f" It learns more from {counted(photos, 'varied photo')}, but answers about ten"
            f" times as slowly as --model {FAST}."
        )
    return DetectorChoice(model, tiling, f"{model}, on {scale}.{why}")


def choose_tiling(
    dataset: Dataset, input_size: int, tiles: str | int = AUTO
) -> tuple[Tiling | None, str]:
    """With the words for it."""
    images = dataset.only("train").images
    boxes = np.array([(*o.box, i.width, i.height) for i in images for o in i.objects], float)
    if tiles == "off" or not len(boxes):
        return None, "whole photos"
    sides, photos = boxes[:, 2:4] - boxes[:, :2], boxes[:, 4:]
    pixels, width, height = median_low((i.width * i.height, i.width, i.height) for i in images)
    usual = width, height
    # Smaller tiles would be too many.
    least = math.ceil(input_size * math.sqrt(pixels / largest_area(input_size)))
    if isinstance(tiles, int):
        if tiles < least:
            raise InputError(f"--tiles must be at least {least} for photos of this size.")
        tiling = Tiling(side=tiles, overlap=_overlap(sides, tiles), usual_photo=usual, adapts=False)
        return tiling, f"tiles of {tiles} pixels"

    # A smaller input is asked for to save time, which tiles would spend again.
    seen_at = max(input_size, _USUAL_INPUT)
    whole = _small_size(sides / photos) * seen_at
    sides *= np.sqrt(min(usual) / photos.min(axis=1, keepdims=True))  # See `Tiling.side_for`.
    size = _small_size(sides)
    side = max(round(size * seen_at / _WELL_SEEN), seen_at // 2, least)
    if whole >= _TOO_SMALL or size * seen_at / side < _LEAST_GAIN * whole:
        return None, "whole photos"
    shrunk = whole * input_size / seen_at
    reason = f"tiles of {side} pixels, since whole photos would shrink a box to {shrunk:.0f} pixels"
    return Tiling(side=side, overlap=_overlap(sides, side), usual_photo=usual), reason


def training_views(dataset: Dataset, tiling: Tiling | None) -> int:
    """Tiles of one photo are more alike than photos are, so each counts half."""
    photos = len(dataset.only("train").images)
    return round(photos * max(_area_in_tiles(dataset, tiling) / 2, 1))


def _area_in_tiles(dataset: Dataset, tiling: Tiling | None) -> float:
    """Of the usual training photo."""
    if not tiling:
        return 1
    shapes = ((image.width, image.height) for image in dataset.only("train").images)
    return max(median_low(w * h / tiling.side_for(min(w, h)) ** 2 for w, h in shapes), 1)


def _variety(dataset: Dataset) -> float:
    """How much the boxes' widths and heights differ: the deviation of their logarithms."""
    images = dataset.only("train").images
    boxes = np.array([np.divide(o.box, max(i.width, i.height)) for i in images for o in i.objects])
    return float(np.log(boxes[:, 2:] - boxes[:, :2]).std(axis=0).mean())


def _small_size(sides: np.ndarray) -> float:
    """The median size, or less where a quarter of the boxes are far smaller."""
    quartile, median = np.quantile(np.sqrt(sides.prod(axis=1)), (0.25, 0.5))
    return float(min(median, 2 * quartile))


def _overlap(sides: np.ndarray, tile: int) -> float:
    return round(float(np.clip(np.quantile(sides.max(axis=1), 0.95) / tile, *_OVERLAPS)), 2)
