"""DINOv2-small (Oquab et al. 2023), a vision transformer. It stays frozen."""

import keras
import numpy as np
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.timm import centred, convolution_arrays
from shelfsight.trainer_module.models.trained import Arrays

WIDTH, PATCH = 384, 14
_BLOCKS, _HEADS = 12, 6
_PUBLISHED_CELLS = 37  # On each side of the published position embeddings.
_DENSE = {"query": (1, 1), "key": (1, 1), "value": (1, 1), "out": (1, 1)}
_DENSE |= {"fc1": (1, 4), "fc2": (4, 1)}  # Inputs and outputs, in widths.


class Dinov2(keras.layers.Layer):
    """Takes square images whose side is a multiple of `PATCH`."""

    def __init__(self) -> None:
        super().__init__(trainable=False)
        shapes = {
            "patches.kernel": (PATCH, PATCH, 3, WIDTH),
            "patches.bias": (WIDTH,),
            "summary": (1, 1, WIDTH),
            "positions": (_PUBLISHED_CELLS, _PUBLISHED_CELLS, WIDTH),
            "norm.scale": (WIDTH,),
            "norm.bias": (WIDTH,),
        }
        for block in range(_BLOCKS):
            for name, (inputs, outputs) in _DENSE.items():
                shapes[f"{block}.{name}.kernel"] = (inputs * WIDTH, outputs * WIDTH)
                shapes[f"{block}.{name}.bias"] = (outputs * WIDTH,)
        self._named = {
            name: self.add_weight(shape, "zeros", trainable=False, name=f"dino.{name}")
            for name, shape in shapes.items()
        }
        self.built = True

    def call(self, images: tf.Tensor) -> list[tf.Tensor]:
        """The map `[N, cells, cells, WIDTH]` after each block. The last is the published output."""
        weights = {name: tf.cast(x.value, images.dtype) for name, x in self._named.items()}
        cells = images.shape[1] // PATCH
        count = 1 + cells**2

        def dense(x: tf.Tensor, name: str) -> tf.Tensor:
            return tf.nn.bias_add(x @ weights[f"{name}.kernel"], weights[f"{name}.bias"])

        def attention(x: tf.Tensor, block: int) -> tf.Tensor:
            shape = (-1, count, _HEADS, WIDTH // _HEADS)
            query, key, value = (
                tf.transpose(tf.reshape(dense(x, f"{block}.{role}"), shape), (0, 2, 1, 3))
                for role in ("query", "key", "value")
            )
            mixed = tf.nn.softmax(tf.matmul(query, key, transpose_b=True)) @ value
            return dense(tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (-1, WIDTH)), f"{block}.out")

        x = tf.nn.conv2d(centred(images), weights["patches.kernel"], PATCH, "VALID")
        x += weights["patches.bias"] + _resampled(weights["positions"], cells)
        x = tf.reshape(x, (-1, cells**2, WIDTH))
        x = tf.reshape(tf.concat([weights["summary"] + 0 * x[:, :1], x], axis=1), (-1, WIDTH))
        after = []
        for block in range(_BLOCKS):
            x += attention(_standardized(x), block)
            hidden = tf.nn.gelu(dense(_standardized(x), f"{block}.fc1"), approximate=True)
            x += dense(hidden, f"{block}.fc2")
            after.append(x)
        outputs = [_standardized(x) * weights["norm.scale"] + weights["norm.bias"] for x in after]
        patches = [tf.reshape(x, (-1, count, WIDTH))[:, 1:] for x in outputs]
        return [tf.reshape(x, (-1, cells, cells, WIDTH)) for x in patches]


def from_transformers(published: Arrays) -> Arrays:
    """Folds each block's layer norms and layer scales into the dense layers beside them."""
    positions, patches = published["embeddings.position_embeddings"], "embeddings.patch_embeddings"
    kernel, bias = (published[f"{patches}.projection.{part}"] for part in ("weight", "bias"))
    arrays = convolution_arrays("patches", kernel, bias, takes_pixels=True) | {
        "summary": published["embeddings.cls_token"] + positions[:, :1],
        "positions": positions[0, 1:].reshape(_PUBLISHED_CELLS, _PUBLISHED_CELLS, WIDTH),
        "norm.scale": published["layernorm.weight"],
        "norm.bias": published["layernorm.bias"],
    }
    for block in range(_BLOCKS):
        prefix = f"encoder.layer.{block}."
        own = {name.removeprefix(prefix): x for name, x in published.items() if prefix in name}
        layers = {  # The published name, the norm before it and the scale after it.
            "query": ("attention.attention.query", "norm1", (WIDTH // _HEADS) ** -0.5),
            "key": ("attention.attention.key", "norm1", 1.0),
            "value": ("attention.attention.value", "norm1", 1.0),
            "out": ("attention.output.dense", None, own["layer_scale1.lambda1"]),
            "fc1": ("mlp.fc1", "norm2", 1.0),
            "fc2": ("mlp.fc2", None, own["layer_scale2.lambda1"]),
        }
        for name, (source, norm, scale) in layers.items():
            kernel, bias = own[f"{source}.weight"], own[f"{source}.bias"]
            if norm:
                kernel, bias = kernel * own[f"{norm}.weight"], bias + kernel @ own[f"{norm}.bias"]
            arrays[f"{block}.{name}.kernel"] = np.ascontiguousarray(kernel.T * scale)
            arrays[f"{block}.{name}.bias"] = bias * scale
    return {f"dino.{name}": array for name, array in arrays.items()}


def _standardized(x: tf.Tensor) -> tf.Tensor:
    x -= tf.reduce_mean(x, axis=1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, axis=1, keepdims=True) + 1e-6)


def _resampled(positions: tf.Tensor, cells: int) -> tf.Tensor:
    """With PyTorch's bicubic filter, which is sharper than TensorFlow's."""
    centres = (np.arange(cells) + 0.5) * _PUBLISHED_CELLS / cells - 0.5
    taps = np.arange(-2, _PUBLISHED_CELLS + 2)
    d = np.minimum(np.abs(centres[:, None] - taps), 2)
    cubic = np.where(d < 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    matrix = cubic @ np.eye(_PUBLISHED_CELLS)[taps.clip(0, _PUBLISHED_CELLS - 1)]
    matrix = tf.constant(matrix, positions.dtype)
    rows = tf.reshape(matrix @ tf.reshape(positions, (_PUBLISHED_CELLS, -1)), (cells, -1, WIDTH))
    return matrix @ rows
