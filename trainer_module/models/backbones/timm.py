"""What timm's ImageNet networks share: the layout of their weights, and their input's colours."""

import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.trained import Arrays

_PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_PIXEL_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


def centred(images: tf.Tensor) -> tf.Tensor:
    """Subtracts ImageNet's mean colour; its deviation is folded into the first kernel."""
    row = np.tile(_PIXEL_MEAN, (images.shape[2], 1))  # Broadcasting rows is faster than pixels.
    return images - tf.cast(row, images.dtype)


def convolution_arrays(
    name: str, kernel: np.ndarray, bias: np.ndarray, takes_pixels: bool = False
) -> Arrays:
    """The weights of a `Convolution`, from PyTorch's."""
    kernel = kernel.transpose(2, 3, 1, 0)
    if takes_pixels:
        kernel = kernel / _PIXEL_DEVIATION[:, None]
    return {
        f"{name}.kernel": np.ascontiguousarray(kernel, np.float32),
        f"{name}.bias": np.ascontiguousarray(bias, np.float32),
    }
