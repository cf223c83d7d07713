"""The one geometry between a photo and what the network sees of it."""

from typing import NamedTuple

import tensorflow as tf

from shelfsight.transforms.tiling import FILL, SMOOTH_FROM


class Window(NamedTuple):
    """A part of a photo, which may reach beyond it.

    All boxes are `ymin, xmin, ymax, xmax` from 0 to 1, and several windows broadcast against them.
    """

    box: tf.Tensor

    @property
    def corner(self) -> tf.Tensor:
        return self.box[..., :2]

    @property
    def size(self) -> tf.Tensor:
        return self.box[..., 2:] - self.corner

    def from_photo(self, boxes: tf.Tensor) -> tf.Tensor:
        return (boxes - _twice(self.corner)) / _twice(self.size)

    def to_photo(self, boxes: tf.Tensor) -> tf.Tensor:
        return boxes * _twice(self.size) + _twice(self.corner)

    def pixels(self, photo: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
        """What one window shows, as floats, at a height and width."""
        # crop_and_resize takes the centres of the first and last pixel, as shares of the source's.
        source = tf.cast(tf.shape(photo)[:2], tf.float32)
        half_pixel = self.size / tf.cast(shape, tf.float32) / 2
        centres = tf.stack([self.corner + half_pixel, self.corner + self.size - half_pixel])
        # Rounding errors would put an edge pixel outside.
        ends = tf.round((centres * source - 0.5) / (source - 1) * 1e5) / 1e5
        return tf.image.crop_and_resize(
            photo[None], tf.reshape(ends, (1, 4)), [0], shape, extrapolation_value=FILL
        )[0]

    def smooth_pixels(self, photo: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
        """Where it shrinks much, a pixel is the mean of four, or print would turn to noise."""
        covered = self.size * tf.cast(tf.shape(photo)[:2], tf.float32)
        return tf.cond(
            covered[0] > SMOOTH_FROM * tf.cast(shape[0], tf.float32),
            lambda: tf.nn.avg_pool2d(self.pixels(photo, 2 * shape)[None], 2, 2, "VALID")[0],
            lambda: self.pixels(photo, shape),
        )


def _twice(pair: tf.Tensor) -> tf.Tensor:
    return tf.concat([pair, pair], axis=-1)
