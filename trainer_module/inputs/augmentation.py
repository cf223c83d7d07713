"""Random changes to an image that move its boxes along."""

from typing import NamedTuple

import tensorflow as tf

from shelfsight.trainer_module.inputs.color import distort_color
from shelfsight.trainer_module.inputs.randomness import StatelessRandom
from shelfsight.trainer_module.inputs.windows import holds_centre, jittered_window, ssd_window
from shelfsight.trainer_module.models.boxes import sizes
from shelfsight.trainer_module.models.presets import AugmentationPolicy
from shelfsight.trainer_module.options import TrainingOptions

_FILL = 114.0  # The grey around a zoomed-out photo, close to ImageNet's mean.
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
        pixels, boxes, labels = tf.cond(joined, lambda: mosaic(random, samples, side), single)
    else:
        pixels, boxes, labels = single()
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


def view(sample: Sample, window: tf.Tensor, shape: tf.Tensor) -> Sample:
    """What a window shows, at a height and width. It keeps the boxes whose centre it holds."""
    corner, size = window[:2], sizes(window)
    # crop_and_resize takes the centres of the first and last pixel, as shares of the source's.
    source = tf.cast(tf.shape(sample.pixels)[:2], tf.float32)
    half_pixel = size / tf.cast(shape, tf.float32) / 2
    ends = (tf.stack([corner + half_pixel, corner + size - half_pixel]) * source - 0.5) / (
        source - 1
    )
    ends = tf.round(ends * 1e5) / 1e5  # Rounding errors would put an edge pixel outside.
    pixels = tf.image.crop_and_resize(
        sample.pixels[None], tf.reshape(ends, (1, 4)), [0], shape, extrapolation_value=_FILL
    )
    kept = holds_centre(window, sample.boxes)
    boxes = (sample.boxes[kept] - tf.tile(corner, [2])) / tf.tile(size, [2])
    return Sample(pixels[0], tf.clip_by_value(boxes, 0.0, 1.0), sample.labels[kept])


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
        boxes = tile.boxes * tf.tile(sizes(quarter), [2]) + tf.tile(quarter[:2], [2])
        tiles.append(tile._replace(boxes=boxes))
    pixels, boxes, labels = zip(*tiles, strict=True)
    rows = [tf.concat(pixels[:2], axis=1), tf.concat(pixels[2:], axis=1)]
    return Sample(tf.concat(rows, axis=0), tf.concat(boxes, axis=0), tf.concat(labels, axis=0))


def _mirrored(boxes: tf.Tensor) -> tf.Tensor:
    top, left, bottom, right = tf.unstack(boxes, 4, axis=1)
    return tf.stack([top, 1 - right, bottom, 1 - left], axis=1)
