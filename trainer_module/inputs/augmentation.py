"""Random changes to an image that move its boxes along."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from shelfsight.trainer_module.boxes import sizes
from shelfsight.trainer_module.inputs.color import distort_color
from shelfsight.trainer_module.inputs.dice import Dice
from shelfsight.trainer_module.inputs.windows import holds_centre
from shelfsight.trainer_module.options import TrainingOptions

_FILL = 114.0  # The grey around a zoomed-out photo, close to ImageNet's mean.


class Scene(NamedTuple):
    pixels: tf.Tensor
    boxes: tf.Tensor
    labels: tf.Tensor


@dataclass(frozen=True)
class Style:
    """How a detector wants its images augmented."""

    window: Callable[[Dice, tf.Tensor, bool, bool], tf.Tensor]
    color_strength: float
    mosaic_share: float
    plain_ending: float  # The share of the steps that see whole photos, as the served model will.


def augment(
    dice: Dice,
    scenes: list[Scene],
    plain: tf.Tensor,
    style: Style,
    options: TrainingOptions,
) -> Scene:
    """A training image from the first of four scenes, or a mosaic of them all.

    A `plain` one shows the whole of the first.
    """
    side = options.input_size

    def single() -> Scene:
        window = style.window(dice, scenes[0].boxes, options.zoom_out, options.crop)
        window = tf.where(plain, [0.0, 0.0, 1.0, 1.0], window)
        return view(scenes[0], window, tf.constant([side, side]))

    if options.mosaic and style.mosaic_share:
        joined = dice.chance(style.mosaic_share) & ~plain
        pixels, boxes, labels = tf.cond(joined, lambda: mosaic(dice, scenes, side), single)
    else:
        pixels, boxes, labels = single()
    if options.flip:
        pixels, boxes = tf.cond(
            dice.chance(0.5),
            lambda: (tf.reverse(pixels, [1]), _mirrored(boxes)),
            lambda: (pixels, boxes),
        )
    pixels = tf.ensure_shape(pixels, (side, side, 3))
    if options.color:
        pixels = distort_color(dice, pixels, style.color_strength)
    return Scene(pixels, boxes, labels)


def view(scene: Scene, window: tf.Tensor, shape: tf.Tensor) -> Scene:
    """What a window shows, at a height and width. It keeps the boxes whose centre it holds."""
    corner, size = window[:2], sizes(window)
    # crop_and_resize takes the centres of the first and last pixel, as shares of the source's.
    source = tf.cast(tf.shape(scene.pixels)[:2], tf.float32)
    half_pixel = size / tf.cast(shape, tf.float32) / 2
    ends = (tf.stack([corner + half_pixel, corner + size - half_pixel]) * source - 0.5) / (
        source - 1
    )
    ends = tf.round(ends * 1e5) / 1e5  # Rounding errors would put an edge pixel outside.
    pixels = tf.image.crop_and_resize(
        scene.pixels[None], tf.reshape(ends, (1, 4)), [0], shape, extrapolation_value=_FILL
    )
    kept = holds_centre(window, scene.boxes)
    boxes = (scene.boxes[kept] - tf.tile(corner, [2])) / tf.tile(size, [2])
    return Scene(pixels[0], tf.clip_by_value(boxes, 0.0, 1.0), scene.labels[kept])


def mosaic(dice: Dice, scenes: list[Scene], side: int) -> Scene:
    """Four scenes around a random point, which shows more objects for the same computation."""
    y, x = tf.unstack(tf.cast(dice.uniform(0.35, 0.65, (2,)) * side, tf.int32))
    places = [(0, 0, y, x), (0, x, y, side), (y, 0, side, x), (y, x, side, side)]
    tiles = []
    for scene, edges in zip(scenes, places, strict=True):
        place = tf.cast(tf.stack(edges), tf.float32) / side
        size = sizes(place) / dice.uniform(0.5, 0.8)
        corner = dice.uniform(shape=(2,)) * (1 - size)
        tile = view(scene, tf.concat([corner, corner + size], 0), sizes(tf.stack(edges)))
        boxes = tile.boxes * tf.tile(sizes(place), [2]) + tf.tile(place[:2], [2])
        tiles.append(tile._replace(boxes=boxes))
    pixels, boxes, labels = zip(*tiles, strict=True)
    rows = [tf.concat(pixels[:2], axis=1), tf.concat(pixels[2:], axis=1)]
    return Scene(tf.concat(rows, axis=0), tf.concat(boxes, axis=0), tf.concat(labels, axis=0))


def _mirrored(boxes: tf.Tensor) -> tf.Tensor:
    top, left, bottom, right = tf.unstack(boxes, 4, axis=1)
    return tf.stack([top, 1 - right, bottom, 1 - left], axis=1)
