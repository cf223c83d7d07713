"""SSD300 on VGG16, as in Liu et al. 2016."""

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.vgg import CHANNELS, SsdVgg
from shelfsight.trainer_module.models.detector import Candidates, LabelledBoxes, Losses
from shelfsight.trainer_module.models.heads.multibox import MultiboxHead


class SsdVgg300(keras.layers.Layer):
    def __init__(self, class_count: int, input_size: int) -> None:
        super().__init__()
        self.backbone = SsdVgg()
        self.head = MultiboxHead(CHANNELS, class_count)

    def losses(self, images: tf.Tensor, truth: LabelledBoxes) -> Losses:
        return self.head.losses(self.backbone(images, training=True), truth)

    def candidates(self, images: tf.Tensor) -> Candidates:
        return self.head.candidates(self.backbone(images))
