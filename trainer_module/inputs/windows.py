"""Which part of a photo a training image shows.

A window is a box in the photo's coordinates: smaller than the photo it crops, larger it zooms out.
"""

import math

import tensorflow as tf

from shelfsight.trainer_module.inputs.randomness import StatelessRandom
from shelfsight.trainer_module.models.boxes import centres, iou
from shelfsight.transforms.tiles import GROWTH

_LARGER_TILES, _TILES_ON_A_BOX = 0.08, 0.7  # Shares of the windows.
_CROP_TRIALS = 50
_MIN_IOUS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, math.inf)  # The last keeps the whole image.


def holds_centre(window: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    middle = centres(boxes)
    return tf.reduce_all((window[..., :2] < middle) & (middle < window[..., 2:]), axis=-1)


def jittered_window(
    random: StatelessRandom, boxes: tf.Tensor, zoom_out: bool, crop: bool
) -> tf.Tensor:
    """A mild change of scale, shape and place, which suits short schedules."""
    low, high = math.log(0.7) if crop else 0.0, math.log(1.4) if zoom_out else 0.0
    stretch = random.uniform(-0.15, 0.15) * [1, -1]
    size = tf.exp(tf.clip_by_value(random.uniform(low, high) + stretch, low, high))
    corner = random.uniform(shape=(2,)) * (1 - size)
    if zoom_out and crop:
        corner += random.uniform(-0.08, 0.08, (2,))
    return tf.concat([corner, corner + size], axis=0)


def tile_window(
    random: StatelessRandom, boxes: tf.Tensor, tile: tf.Tensor, zoom_out: bool, crop: bool
) -> tf.Tensor:
    """About the size of a `tile`, or now and then of the next larger one. Most show some box."""
    low, high = math.log(0.65) if crop else 0.0, math.log(1.55) if zoom_out else 0.0
    stretch = random.uniform(-0.12, 0.12) * [1, -1]
    size = tile * tf.exp(tf.clip_by_value(random.uniform(low, high) + stretch, low, high))
    growth = tf.clip_by_value(1 / tf.reduce_min(size), 1.0, GROWTH)
    size *= tf.where(random.chance(_LARGER_TILES), growth, 1.0)
    places = tf.concat([centres(boxes), random.uniform(shape=(1, 2))], axis=0)
    count = tf.shape(boxes)[0]
    some_box = tf.cast(random.uniform() * tf.cast(count, tf.float32), tf.int32)
    shown = places[tf.where(random.chance(_TILES_ON_A_BOX), some_box, count)]
    corner = shown - random.uniform(shape=(2,)) * size
    corner = tf.clip_by_value(corner, tf.minimum(1 - size, 0.0), tf.nn.relu(1 - size))
    return tf.concat([corner, corner + size], axis=0)


def ssd_window(random: StatelessRandom, boxes: tf.Tensor, zoom_out: bool, crop: bool) -> tf.Tensor:
    """The SSD paper's: half the time a canvas of up to 4 times the side, and then a crop that
    overlaps some box by a randomly chosen IoU."""
    side = tf.where(random.chance(0.5 if zoom_out else 0.0), random.uniform(1.0, 4.0), 1.0)
    origin = random.uniform(shape=(2,)) * (1 - side)
    canvas = tf.concat([origin, origin + side], axis=0)
    if not crop:
        return canvas
    size = random.uniform(0.3, 1.0, (_CROP_TRIALS, 2)) * side
    corner = origin + random.uniform(shape=(_CROP_TRIALS, 2)) * (side - size)
    trials = tf.concat([corner, corner + size], axis=1)
    min_iou = tf.gather(_MIN_IOUS, tf.cast(random.uniform(0, len(_MIN_IOUS)), tf.int32))
    shows_a_box = (iou(trials[:, None], boxes) >= min_iou) & holds_centre(trials[:, None], boxes)
    aspect = size[:, 0] / size[:, 1]
    valid = tf.reduce_any(shows_a_box, axis=1) & (aspect >= 0.5) & (aspect <= 2)
    return tf.concat([trials[valid], [canvas]], axis=0)[0]
