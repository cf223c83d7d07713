"""Which part of a photo a training image shows.

A window is a box in the photo's coordinates: smaller than the photo it crops, larger it zooms out.
"""

import math

import tensorflow as tf

from shelfsight.trainer_module.boxes import centres, iou
from shelfsight.trainer_module.inputs.dice import Dice

_CROP_TRIALS = 50
_MIN_IOUS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, math.inf)  # The last keeps the whole image.


def holds_centre(window: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    middle = centres(boxes)
    return tf.reduce_all((window[..., :2] < middle) & (middle < window[..., 2:]), axis=-1)


def jittered_window(dice: Dice, boxes: tf.Tensor, zoom_out: bool, crop: bool) -> tf.Tensor:
    """A mild change of scale, shape and place, which suits short schedules."""
    low, high = math.log(0.7) if crop else 0.0, math.log(1.4) if zoom_out else 0.0
    stretch = dice.uniform(-0.15, 0.15) * [1, -1]
    size = tf.exp(tf.clip_by_value(dice.uniform(low, high) + stretch, low, high))
    corner = dice.uniform(shape=(2,)) * (1 - size)
    if zoom_out and crop:
        corner += dice.uniform(-0.08, 0.08, (2,))
    return tf.concat([corner, corner + size], axis=0)


def ssd_window(dice: Dice, boxes: tf.Tensor, zoom_out: bool, crop: bool) -> tf.Tensor:
    """The SSD paper's: half the time a canvas of up to 4 times the side, and then a crop that
    overlaps some box by a randomly chosen IoU."""
    side = tf.where(dice.chance(0.5 if zoom_out else 0.0), dice.uniform(1.0, 4.0), 1.0)
    origin = dice.uniform(shape=(2,)) * (1 - side)
    canvas = tf.concat([origin, origin + side], axis=0)
    if not crop:
        return canvas
    size = dice.uniform(0.3, 1.0, (_CROP_TRIALS, 2)) * side
    corner = origin + dice.uniform(shape=(_CROP_TRIALS, 2)) * (side - size)
    trials = tf.concat([corner, corner + size], axis=1)
    min_iou = tf.gather(_MIN_IOUS, tf.cast(dice.uniform(0, len(_MIN_IOUS)), tf.int32))
    shows_a_box = (iou(trials[:, None], boxes) >= min_iou) & holds_centre(trials[:, None], boxes)
    aspect = size[:, 0] / size[:, 1]
    valid = tf.reduce_any(shows_a_box, axis=1) & (aspect >= 0.5) & (aspect <= 2)
    return tf.concat([trials[valid], [canvas]], axis=0)[0]
