"""Random changes to an image that move its boxes along."""

from typing import NamedTuple

import tensorflow as tf

from shelfsight.trainer_module.inputs.color import distort_color
from shelfsight.trainer_module.inputs.randomness import StatelessRandom
from shelfsight.trainer_module.inputs.windows import (
    holds_centre,
    jittered_window,
    ssd_window,
    tile_window,
)
from shelfsight.trainer_module.models.boxes import sizes
from shelfsight.trainer_module.models.presets import AugmentationPolicy
from shelfsight.trainer_module.options import TrainingOptions
from shelfsight.transforms.window import Window

_WINDOWS = {"jitter": jittered_window, "ssd": ssd_window}


class Sample(NamedTuple):
    pixels: tf.Tensor
    boxes: tf.Tensor
    labels: tf.Tensor


def augment(
    random: StatelessRandom,
    samples: list[Sample],
    plain: tf.Tensor,
    policy: AugmentationPolicy,
    options: TrainingOptions,
) -> Sample:
    """A training image from the first of four samples, or a mosaic of them all.

    A `plain` one shows the whole of the first.
    """
    side = options.input_size

    def single() -> Sample:
        window = _WINDOWS[policy.window](random, samples[0].boxes, options.zoom_out, options.crop)
        window = tf.where(plain, [0.0, 0.0, 1.0, 1.0], window)
        return view(samples[0], window, tf.constant([side, side]))

    if options.mosaic and policy.mosaic_share:
        joined = random.chance(policy.mosaic_share) & ~plain
        image = tf.cond(joined, lambda: mosaic(random, samples, side), single)
    else:
        image = single()
    return _flipped_and_coloured(random, image, policy, options)


def random_tile(
    random: StatelessRandom, photo: Sample, policy: AugmentationPolicy, options: TrainingOptions
) -> Sample:
    """A training image from a photo that Transform resized for tiles."""
    shape = tf.constant([options.input_size] * 2)
    tile = tf.cast(shape / tf.shape(photo.pixels)[:2], tf.float32)
    window = tile_window(random, photo.boxes, tile, options.zoom_out, options.crop)
    return _flipped_and_coloured(random, view(photo, window, shape, smooth=True), policy, options)


def _flipped_and_coloured(
    random: StatelessRandom, image: Sample, policy: AugmentationPolicy, options: TrainingOptions
) -> Sample:
    (pixels, boxes, labels), side = image, options.input_size
    if options.flip:
        pixels, boxes = tf.cond(
            random.chance(0.5),
            lambda: (tf.reverse(pixels, [1]), _mirrored(boxes)),
            lambda: (pixels, boxes),
        )
    pixels = tf.ensure_shape(pixels, (side, side, 3))
    if options.color:
        pixels = distort_color(random, pixels, policy.color_strength)
    return Sample(pixels, boxes, labels)


def view(sample: Sample, box: tf.Tensor, shape: tf.Tensor, smooth: bool = False) -> Sample:
    """What a window shows, at a height and width. It keeps the boxes whose centre it holds."""
    window, kept = Window(box), holds_centre(box, sample.boxes)
    pixels = (window.smooth_pixels if smooth else window.pixels)(sample.pixels, shape)
    boxes = tf.clip_by_value(window.from_photo(sample.boxes[kept]), 0.0, 1.0)
    return Sample(pixels, boxes, sample.labels[kept])


def mosaic(random: StatelessRandom, samples: list[Sample], side: int) -> Sample:
    """Four samples around a random point, which shows more objects for the same computation."""
    y, x = tf.unstack(tf.cast(random.uniform(0.35, 0.65, (2,)) * side, tf.int32))
    quarters = [(0, 0, y, x), (0, x, y, side), (y, 0, side, x), (y, x, side, side)]
    tiles = []
    for sample, edges in zip(samples, quarters, strict=True):
        quarter = tf.cast(tf.stack(edges), tf.float32) / side
        size = sizes(quarter) / random.uniform(0.5, 0.8)
        corner = random.uniform(shape=(2,)) * (1 - size)
        tile = view(sample, tf.concat([corner, corner + size], 0), sizes(tf.stack(edges)))
        tiles.append(tile._replace(boxes=Window(quarter).to_photo(tile.boxes)))
    pixels, boxes, labels = zip(*tiles, strict=True)
    rows = [tf.concat(pixels[:2], axis=1), tf.concat(pixels[2:], axis=1)]
    return Sample(tf.concat(rows, axis=0), tf.concat(boxes, axis=0), tf.concat(labels, axis=0))


def _mirrored(boxes: tf.Tensor) -> tf.Tensor:
    top, left, bottom, right = tf.unstack(boxes, 4, axis=1)
    return tf.stack([top, 1 - right, bottom, 1 - left], axis=1)
