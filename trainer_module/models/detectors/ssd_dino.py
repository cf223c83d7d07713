"""An SSD on frozen DINOv2, which finds and names products after very few photos."""

from typing import NamedTuple

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.backbones import dinov2, pyramid
from shelfsight.trainer_module.models.backbones.pyramid import Features, PyramidLevel
from shelfsight.trainer_module.models.detector import Candidates, LabelledBoxes, Losses
from shelfsight.trainer_module.models.heads.pooled import PooledHead
from shelfsight.trainer_module.models.heads.quality import quality_losses, scored
from shelfsight.trainer_module.models.layers.convolution import Convolution

_BLOCKS = (8, 11)  # Whose outputs are read.
_WIDTH, _FINE_WIDTH = 128, 40


class Frozen(NamedTuple):
    images: tf.Tensor
    features: tf.Tensor


class SsdDino(keras.layers.Layer):
    def __init__(self, class_count: int, input_size: int) -> None:
        super().__init__()
        self.side = round(input_size / 32) * 32  # So that the maps halve evenly.
        self.backbone = dinov2.Dinov2()
        self.reduce = Convolution("reduce", (1, len(_BLOCKS) * dinov2.WIDTH, _WIDTH))
        self.enlarge = Convolution("enlarge", (1, _WIDTH, 4 * _FINE_WIDTH))
        channels = (_FINE_WIDTH, _WIDTH, _WIDTH)
        self.levels = [PyramidLevel(n, channels, pyramid.COLOUR_CHANNELS) for n in range(3)]
        self.head = PooledHead(dinov2.WIDTH, class_count, self.side)

    def freeze(self, images: tf.Tensor) -> Frozen:
        """In small types, since training keeps hundreds of these."""
        return Frozen(tf.cast(images + 0.5, tf.uint8), tf.cast(self._features(images), tf.float16))

    def losses(self, images: tf.Tensor | Frozen, truth: LabelledBoxes) -> Losses:
        frozen = images if isinstance(images, Frozen) else self.freeze(images)
        boxes, logits = self(*(tf.cast(x, tf.float32) for x in frozen), training=True)
        return quality_losses(boxes, logits, truth, self.head.anchors)

    def candidates(self, images: tf.Tensor) -> Candidates:
        return scored(*self(images, self._features(images)))

    def call(
        self, images: tf.Tensor, features: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        features = tf.cast(features, self.compute_dtype)
        x = self.reduce(features)
        maps = [tf.nn.depth_to_space(self.enlarge(x), 2), x, tf.nn.avg_pool2d(x, 2, 2, "SAME")]
        detail = pyramid.colours(tf.cast(_at(images, self.side), x.dtype))
        levels = pyramid.top_down(self.levels, maps, detail)
        return self.head(Features(levels, features[..., -dinov2.WIDTH :]))

    def _features(self, images: tf.Tensor) -> tf.Tensor:
        """The image shrinks a little, so that a patch is a cell of stride 16."""
        after = self.backbone(_at(images, self.side // 16 * dinov2.PATCH))
        return tf.concat([after[block] for block in _BLOCKS], axis=-1)


def _at(images: tf.Tensor, side: int) -> tf.Tensor:
    return images if images.shape[1] == side else tf.image.resize(images, (side, side))
