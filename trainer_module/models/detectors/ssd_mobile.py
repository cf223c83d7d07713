"""The default detector: an SSD on the MobileNet pyramid, which trains on a laptop."""

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.pyramid import STRIDES, MobilePyramid, PyramidLevel
from shelfsight.trainer_module.models.detector import Candidates, LabelledBoxes, Losses
from shelfsight.trainer_module.models.heads.quality import (
    LevelPredictor,
    QualityHead,
    quality_losses,
)


class SsdMobile(keras.layers.Layer):
    def __init__(self, class_count: int, input_size: int) -> None:
        super().__init__()
        # In this order, since it decides which weights a seed gives.
        pairs = [(PyramidLevel(n), LevelPredictor(n, class_count)) for n in range(len(STRIDES))]
        levels, predictors = zip(*pairs, strict=True)
        self.backbone = MobilePyramid(levels)
        self.head = QualityHead(predictors, class_count, input_size)

    def losses(self, images: tf.Tensor, truth: LabelledBoxes) -> Losses:
        # If each op has one thread, two halves of the batch keep two cores busy.
        count = 2 if tf.config.threading.get_intra_op_parallelism_threads() == 1 else 1
        parts = [
            self.head(self.backbone(part, training=True), training=True)
            for part in tf.split(images, count)
        ]
        boxes, logits = (tf.concat(halves, axis=0) for halves in zip(*parts, strict=True))
        return quality_losses(boxes, logits, truth, self.head.anchors)

    def candidates(self, images: tf.Tensor) -> Candidates:
        return self.head.candidates(self.backbone(images))
