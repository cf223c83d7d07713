"""Cuts a large photo into tiles, and decides which tile answers for which box.

The finest tiles overlap by the size of a product, so one of them shows each product whole. What is
larger is found in tiles of three times the side, and so on up to the whole photo.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from shelfsight.transforms.decoding import decode_to_shape
from shelfsight.transforms.tiling import Tiling, largest_area
from shelfsight.transforms.window import Window

GROWTH, _LEVELS = 3, 5
_EDGE = 0.015  # Of a tile's side. A box that ends this near to a seam is taken to be cut by it.
_SLACK = 0.85  # Two tiles never agree exactly on a box, so near a limit both answer.
_LEAST_KEPT = 512


class Tiles(NamedTuple):
    pixels: tf.Tensor  # [tiles, size, size, 3] uint8
    windows: tf.Tensor  # [tiles, 4]
    least: tf.Tensor  # [tiles]. A shorter box, as a share of the tile, is left to finer tiles.


@cache
def resizer(tiling: Tiling, size: int, method: str) -> Callable[[tf.Tensor], tf.Tensor]:
    """From a file to its upright pixels, at the scale where the finest tiles are `size` wide."""
    shape_for = partial(resized_shape, tiling=tiling, size=size)
    decode = partial(decode_to_shape, shape_for=shape_for, method=method)
    return tf.function(decode, input_signature=[tf.TensorSpec([], tf.string)], autograph=False)


def resized_shape(shape: tf.Tensor, tiling: Tiling, size: int) -> tf.Tensor:
    sides = tf.cast(shape, tf.float32)
    scales = [
        size / tiling.side_for(tf.reduce_min(sides)),
        tf.sqrt(largest_area(size) / tf.reduce_prod(sides)),
        min(size, 640) * GROWTH ** (_LEVELS - 1) / tf.reduce_max(sides),
    ]
    return tf.maximum(tf.cast(tf.round(sides * tf.reduce_min(scales)), tf.int32), 2)


def cut_tiles(photo: tf.Tensor, size: int, overlap: float) -> Tiles:
    windows, least = lay_out(tf.shape(photo)[:2], size, overlap)

    shape = tf.shape(photo)[:2]

    def cut(window: tf.Tensor) -> tf.Tensor:
        """The finest tiles are plain parts of the photo, which need no sampling."""
        corners = tf.reshape(window, [2, 2]) * tf.cast(shape, tf.float32)
        start, end = tf.unstack(tf.cast(tf.round(corners), tf.int32))
        return tf.cond(
            tf.reduce_all((end - start == size) & (end <= shape)),
            lambda: tf.slice(photo, [start[0], start[1], 0], [size, size, 3]),
            lambda: tf.cast(
                Window(window).smooth_pixels(photo, tf.constant([size, size])) + 0.5, tf.uint8
            ),
        )

    square = tf.TensorSpec((size, size, 3), tf.uint8)
    return Tiles(tf.map_fn(cut, windows, fn_output_signature=square), windows, least)


def lay_out(shape: tf.Tensor, size: int, overlap: float) -> tuple[tf.Tensor, tf.Tensor]:
    """The `windows` and `least` of a resized photo of this height and width."""
    shape = tf.cast(shape, tf.float32)
    longest = tf.maximum(tf.reduce_max(shape), size)
    sides = tf.minimum(size * GROWTH ** np.arange(_LEVELS, dtype=np.float32), longest)
    finer = tf.concat([[0.0], sides[:-1]], axis=0)
    room = tf.nn.relu(shape - sides[:, None])
    gaps = tf.math.ceil(room / (sides[:, None] * (1 - overlap)))
    grids = tf.cast(gaps, tf.int32) + 1
    counts = tf.reduce_prod(grids, axis=1) * tf.cast(finer < longest, tf.int32)

    levels = tf.repeat(tf.range(_LEVELS), counts)
    numbers = tf.range(tf.size(levels)) - tf.gather(tf.cumsum(counts, exclusive=True), levels)
    columns = tf.gather(grids[:, 1], levels)
    cells = tf.cast(tf.stack([numbers // columns, numbers % columns], axis=1), tf.float32)
    starts = tf.round(cells * tf.gather(room / tf.maximum(gaps, 1), levels))
    ends = starts + tf.gather(sides, levels)[:, None]
    least = _SLACK * (overlap - 2 * _EDGE) * finer / sides
    return tf.concat([starts / shape, ends / shape], axis=1), tf.gather(least, levels)


def place_in_photo(
    boxes: tf.Tensor, scores: tf.Tensor, windows: tf.Tensor, least: tf.Tensor, overlap: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each tile's best candidates, as boxes of the photo. Those that a seam cuts score 0."""
    window = Window(windows[:, None])
    starts, ends = boxes[..., :2], boxes[..., 2:]
    centres, margin = (starts + ends) / 2, _SLACK * overlap / 2
    # An edge of the photo is no seam.
    clear_before = (window.box[..., :2] <= 0) | ((starts > _EDGE) & (centres > margin))
    clear_after = (window.box[..., 2:] >= 1) | ((ends < 1 - _EDGE) & (centres < 1 - margin))
    placed = window.to_photo(boxes)
    on_photo = placed[..., :2] + placed[..., 2:] < 2
    answers = tf.reduce_all(clear_before & clear_after & on_photo, axis=-1)
    answers &= tf.reduce_max(ends - starts, axis=-1) >= least[:, None]
    scores *= tf.cast(answers, tf.float32)[..., None]

    count = boxes.shape[1]
    kept = max(count // 4, min(count, _LEAST_KEPT))
    best = tf.math.top_k(tf.reduce_max(scores, axis=-1), kept).indices
    return tf.gather(placed, best, batch_dims=1), tf.gather(scores, best, batch_dims=1)
