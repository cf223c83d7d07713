"""An SSD on frozen DINOv2, which finds and names products after very few photos."""

from typing import NamedTuple

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.backbones import dinov2
from shelfsight.trainer_module.models.backbones.pyramid import Features, PyramidLevel, top_down
from shelfsight.trainer_module.models.detector import Candidates, LabelledBoxes, Losses
from shelfsight.trainer_module.models.heads.pooled import PooledHead
from shelfsight.trainer_module.models.heads.quality import quality_losses, scored
from shelfsight.trainer_module.models.layers.convolution import Convolution

_BLOCKS = (8, 11)  # Whose outputs are read.
_WIDTH = 128
# A finer map, or fewer anchors for each box, lets the head learn its few photos by heart.
_LEVELS, _ANCHORS_PER_BOX = (1, 2), 25


class Frozen(NamedTuple):
    images: tf.Tensor  # For TensorBoard.
    features: tf.Tensor


class SsdDino(keras.layers.Layer):
    def __init__(self, class_count: int, input_size: int) -> None:
        super().__init__()
        self.side = round(input_size / 32) * 32  # So that the maps halve evenly.
        self.backbone = dinov2.Dinov2()
        self.reduce = Convolution("reduce", (1, len(_BLOCKS) * dinov2.WIDTH, _WIDTH))
        self.levels = [PyramidLevel(index, _WIDTH) for index in _LEVELS]
        self.head = PooledHead(dinov2.WIDTH, class_count, self.side, _LEVELS[0])

    def freeze(self, images: tf.Tensor) -> Frozen:
        """In small types, since training keeps hundreds of these."""
        return Frozen(tf.cast(images + 0.5, tf.uint8), tf.cast(self._features(images), tf.float16))

    def losses(self, images: tf.Tensor | Frozen, truth: LabelledBoxes) -> Losses:
        frozen = images if isinstance(images, Frozen) else self.freeze(images)
        boxes, logits = self(tf.cast(frozen.features, tf.float32), training=True)
        return quality_losses(boxes, logits, truth, self.head.anchors, _ANCHORS_PER_BOX)

    def candidates(self, images: tf.Tensor) -> Candidates:
        return scored(*self(self._features(images)))

    def call(self, features: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        features = tf.cast(features, self.compute_dtype)
        x = self.reduce(features)
        levels = top_down(self.levels, [x, tf.nn.avg_pool2d(x, 2, 2, "SAME")])
        return self.head(Features(levels, features[..., -dinov2.WIDTH :]))

    def _features(self, images: tf.Tensor) -> tf.Tensor:
        """The image shrinks a little, so that a patch is a cell of stride 16."""
        side = self.side // 16 * dinov2.PATCH
        after = self.backbone(tf.image.resize(images, (side, side)))
        return tf.concat([after[block] for block in _BLOCKS], axis=-1)
