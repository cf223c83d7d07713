"""The image tower of SigLIP (Zhai et al. 2023), a vision transformer, in stock TensorFlow ops."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from safetensors import safe_open

from shelfsight.storage.files import readable_on_disk

SIDE, WIDTH = 224, 768
_PATCH, _LAYERS, _HEADS = 16, 12, 12
_PREFIX = "vision_model."
# How many of the 196 tokens are merged away in which layer. Earlier merges cost far more accuracy.
_MERGES = {4: 40, 6: 46, 8: 35, 10: 25}

Weights = Mapping[str, tf.Tensor]


class Weight(NamedTuple):
    """Floats or, for a kernel, int8 with a scale for each row. One scale for all loses much."""

    values: np.ndarray
    scales: np.ndarray | None = None

    @classmethod
    def quantized(cls, array: np.ndarray) -> "Weight":
        if array.ndim != 2:
            return cls(array)
        scales = np.maximum(np.abs(array).max(axis=1), 1e-12) / 127
        return cls(np.rint(array / scales[:, None]).astype(np.int8), scales)


def read_quantized(file: Path) -> dict[str, Weight]:
    """The published file also holds a text tower, which stays on the disk."""
    with readable_on_disk(file) as local, safe_open(local, "numpy") as stored:
        names = [name for name in stored.keys() if name.startswith(_PREFIX)]  # noqa: SIM118
        weights = from_transformers({name: stored.get_tensor(name) for name in names})
    return {name: Weight.quantized(weights[name]) for name in sorted(weights)}


def from_transformers(tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Only a dense layer's kernel, `[outputs, inputs]`, has two axes."""
    weights = {n.removeprefix(_PREFIX): x for n, x in tensors.items() if n.startswith(_PREFIX)}
    patches = "embeddings.patch_embedding.weight"
    weights[patches] = weights[patches].transpose(0, 2, 3, 1).reshape(WIDTH, -1)
    weights["positions"] = weights.pop("embeddings.position_embedding.weight")[None]
    for kind in ("weight", "bias"):
        joined = weights.pop(f"head.attention.in_proj_{kind}")
        for role, part in zip("qkv", np.split(joined, 3), strict=True):
            weights[f"head.attention.{role}_proj.{kind}"] = part
    return {name: array.astype(np.float32, copy=False) for name, array in weights.items()}


def embed(pixels: tf.Tensor, weights: Weights, merge_tokens: bool = False) -> tf.Tensor:
    """One picture `[1, SIDE, SIDE, 3]`, from 0 to 255, as a vector `[1, WIDTH]` of length 1.

    Merging similar tokens (Bolya et al. 2023) saves a third of the time.
    """
    sizes = None  # How many patches each token stands for, once some are merged.

    def dense(x: tf.Tensor, name: str) -> tf.Tensor:
        return tf.matmul(x, weights[f"{name}.weight"], transpose_b=True) + weights[f"{name}.bias"]

    def normalized(x: tf.Tensor, name: str) -> tf.Tensor:
        x -= tf.reduce_mean(x, axis=1, keepdims=True)
        x *= tf.math.rsqrt(tf.reduce_mean(x * x, axis=1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attention(asking: tf.Tensor, tokens: tf.Tensor, name: str) -> tf.Tensor:
        size = WIDTH // _HEADS
        query, key, value = (
            tf.transpose(tf.reshape(dense(x, f"{name}.{role}_proj"), [-1, _HEADS, size]), (1, 0, 2))
            for role, x in zip("qkv", (asking, tokens, tokens), strict=True)
        )
        # Scaling the query instead would have LiteRT's converter scale the kernel, which is int8.
        logits = tf.matmul(query, key, transpose_b=True) * size**-0.5
        if sizes is not None:
            logits += tf.math.log(tf.reshape(sizes, [-1]))
        mixed = tf.nn.softmax(logits) @ value
        return dense(tf.reshape(tf.transpose(mixed, (1, 0, 2)), [-1, WIDTH]), f"{name}.out_proj")

    def mlp(x: tf.Tensor, name: str) -> tf.Tensor:
        return dense(tf.nn.gelu(dense(x, f"{name}.fc1"), approximate=True), f"{name}.fc2")

    patches = tf.nn.space_to_depth(tf.cast(pixels, tf.float32) / 127.5 - 1, _PATCH)
    x = dense(tf.reshape(patches, [-1, 3 * _PATCH**2]), "embeddings.patch_embedding")
    x += tf.reshape(weights["positions"], [-1, WIDTH])
    for index in range(_LAYERS):
        layer = f"encoder.layers.{index}"
        tokens = normalized(x, f"{layer}.layer_norm1")
        x += attention(tokens, tokens, f"{layer}.self_attn")
        if merge_tokens and index in _MERGES:
            sizes = tf.ones_like(x[:, :1]) if sizes is None else sizes
            x, sizes = _merged(x, sizes, _MERGES[index])
        x += mlp(normalized(x, f"{layer}.layer_norm2"), f"{layer}.mlp")
    tokens = normalized(x, "post_layernorm")
    x = attention(tf.reshape(weights["head.probe"], [1, WIDTH]), tokens, "head.attention")
    x += mlp(normalized(x, "head.layernorm"), "head.mlp")
    return tf.nn.l2_normalize(x, axis=1)


def _merged(tokens: tf.Tensor, sizes: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The `count` even tokens that lie nearest to an odd one are averaged into that."""
    even, odd = tokens[::2], tokens[1::2]
    squares = tf.reduce_sum(tokens * tokens, axis=1)
    nearness = 2 * tf.matmul(even, odd, transpose_b=True) - squares[1::2] - squares[::2, None]
    order = tf.math.top_k(tf.reduce_max(nearness, axis=1), even.shape[0]).indices
    partners = tf.gather(tf.argmax(nearness, 1, tf.int32), order[:count])
    sums = tf.concat([tokens * sizes, sizes], axis=1)
    ranked = tf.gather(sums[::2], order)
    joined = sums[1::2] + tf.one_hot(partners, odd.shape[0], axis=0) @ ranked[:count]
    sums = tf.concat([ranked[count:], joined], axis=0)
    return sums[:, :-1] / sums[:, -1:], sums[:, -1:]
