"""A 3x3 convolution in a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray 2016.

VGG's direct convolutions already run at a CPU's peak rate, so only less arithmetic is faster.
"""

import math

import numpy as np
import tensorflow as tf

_TILE, _WINDOW = 4, 6  # A tile of the output reads a window of the input.
_MIN_CHANNELS, _MIN_SIDE = 128, 16
# Filtering is a product of polynomials, which their values at six places fix. One is infinity.
_PLACES = np.array([0, 1, -1, 2, -0.5])


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_PLACES, terms, increasing=True), np.eye(terms)[-1]])


def _on_both_axes(matrix: np.ndarray) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


_FROM_KERNEL = _on_both_axes(_evaluation(3))
_FROM_WINDOW = _on_both_axes(np.linalg.inv(_evaluation(_WINDOW)).T)
_TO_TILE = _on_both_axes(_evaluation(_TILE).T)


def pays_off(x: tf.Tensor, kernel: tf.Tensor) -> bool:
    """Not where the transforms outweigh the products, nor on a GPU, where cuDNN chooses."""
    side, _, inputs, _ = kernel.shape
    large = inputs >= _MIN_CHANNELS and x.shape[1] >= _MIN_SIDE
    return side == 3 and large and not tf.config.list_physical_devices("GPU")


def convolve(x: tf.Tensor, kernel: tf.Tensor, dilation: int) -> tf.Tensor:
    """As `tf.nn.conv2d` with stride 1 and SAME padding, on square maps of a known shape."""
    count, side, _, inputs = x.shape
    outputs = kernel.shape[-1]
    lines = _lines_of_windows(side, dilation)
    padded_side = lines.max() + 1
    margin = (dilation, padded_side - side - dilation)
    cells = tf.reshape(tf.pad(x, [(0, 0), margin, margin, (0, 0)]), [-1, inputs])
    windows = tf.gather(cells, _cells_at(lines, count, padded_side))

    products = _mixed(_FROM_WINDOW, windows) @ _mixed(_FROM_KERNEL, kernel)
    tiles = tf.reshape(_mixed(_TO_TILE, products), [-1, outputs])

    covered = lines[:_TILE].size
    order = np.argsort(_cells_at(lines[:_TILE], count, covered), axis=None)
    return tf.gather(tiles, order.reshape(count, covered, covered)[:, :side, :side])


def _lines_of_windows(side: int, dilation: int) -> np.ndarray:
    """The rows, or columns, of each window in the padded map, as `[6, windows]`."""
    span = _TILE * dilation
    firsts = np.add.outer(span * np.arange(math.ceil(side / span)), np.arange(dilation))
    return np.add.outer(dilation * np.arange(_WINDOW), firsts.ravel())


def _cells_at(lines: np.ndarray, count: int, side: int) -> np.ndarray:
    """Where those lines cross in `count` maps, as `[places in a window, windows]`."""
    in_one = side * lines[:, None, None, :, None] + lines[None, :, None, None, :]
    return (in_one + side**2 * np.arange(count)[:, None, None]).reshape(len(lines) ** 2, -1)


def _mixed(matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    """Applies the matrix to all axes but the last two."""
    flat = tf.reshape(x, [matrix.shape[1], -1])
    return tf.reshape(tf.matmul(matrix, flat), [-1, *x.shape[-2:]])
