"""Faster R-CNN (Ren et al. 2015) on the MobileNet pyramid, with both stages trained together."""

import keras
import tensorflow as tf

from shelfsight.trainer_module.models.backbones.pyramid import MobilePyramid
from shelfsight.trainer_module.models.detector import Candidates, LabelledBoxes, Losses
from shelfsight.trainer_module.models.heads.box_head import BoxHead
from shelfsight.trainer_module.models.heads.region_proposal import RegionProposalHead

PROPOSALS = 300


class FasterRcnn(keras.layers.Layer):
    def __init__(self, class_count: int, input_size: int) -> None:
        super().__init__()
        self.backbone = MobilePyramid()
        self.proposer = RegionProposalHead(input_size)
        self.box_head = BoxHead(class_count)

    def losses(self, images: tf.Tensor, truth: LabelledBoxes) -> Losses:
        features = self.backbone(images, training=True)
        offsets, logits = self.proposer(features.levels, training=True)
        proposals = self.proposer.propose(offsets, logits, PROPOSALS)
        first_stage = self.proposer.losses(offsets, logits, truth)
        return first_stage | self.box_head.losses(features, proposals, truth)

    def candidates(self, images: tf.Tensor) -> Candidates:
        features = self.backbone(images)
        offsets, logits = self.proposer(features.levels)
        proposals = self.proposer.propose(offsets, logits, PROPOSALS)
        return self.box_head.candidates(features, proposals)
