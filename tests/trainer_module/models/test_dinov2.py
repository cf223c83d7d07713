"""The import of DINOv2's weights, against the published model."""

import numpy as np

from shelfsight.trainer_module.models import imagenet
from shelfsight.trainer_module.models.backbones.dinov2 import Dinov2
from shelfsight.trainer_module.models.building import assign

# Channel 100 of nine patches, from Hugging Face's Dinov2Model. Its outputs deviate by 2.5.
PUBLISHED = [[-2.58, -2.0765, -1.2295], [-2.3498, -0.7775, -1.0813], [-1.9224, -1.01, -1.0051]]


def test_the_network_is_the_published_one():
    backbone, (y, x) = Dinov2(), np.mgrid[:280, :280]
    assert assign(backbone, imagenet.read("ssd_dino", imagenet.fetch("ssd_dino"))) == []
    picture = np.float32(np.stack([3 * x + y, x * y // 40, 5 * y], axis=-1) % 256)
    # Our GELU is the faster tanh form.
    np.testing.assert_allclose(backbone(picture[None])[-1][0, ::9, ::9, 100], PUBLISHED, atol=0.015)
