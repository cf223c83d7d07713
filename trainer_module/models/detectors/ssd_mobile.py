"""The default detector: an SSD on the MobileNet pyramid, which trains on a laptop."""

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.pyramid import STRIDES, MobilePyramid, PyramidLevel
from shelfsight.trainer_module.models.detector import Candidates, LabelledBoxes, Losses
from shelfsight.trainer_module.models.heads.quality import LevelPredictor, QualityHead


class SsdMobile(keras.layers.Layer):
    def __init__(self, class_count: int, input_size: int) -> None:
        super().__init__()
        # In this order, since it decides which weights a seed gives.
        pairs = [(PyramidLevel(n), LevelPredictor(n, class_count)) for n in range(len(STRIDES))]
        levels, predictors = zip(*pairs, strict=True)
        self.backbone = MobilePyramid(levels)
        self.head = QualityHead(predictors, class_count, input_size)

    def losses(self, images: tf.Tensor, truth: LabelledBoxes) -> Losses:
        return self.head.losses(self.backbone(images, training=True), truth)

    def candidates(self, images: tf.Tensor) -> Candidates:
        return self.head.candidates(self.backbone(images))
