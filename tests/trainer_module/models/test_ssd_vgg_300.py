"""The reference numbers are those of torchvision 0.28's SSD, in its order: x before y."""

import numpy as np
import pytest

from shelfsight.trainer_module.models.detector import LabelledBoxes
from shelfsight.trainer_module.models.heads.multibox import ANCHORS, CODER, multibox_losses
from shelfsight.trainer_module.models.matching import match_ssd

SWAP = [1, 0, 3, 2]


def ours(boxes):
    return np.array(boxes, np.float32)[..., SWAP] / 300


def truth():
    boxes = [[[31, 42, 173, 251], [201, 23, 283, 97]], [[101, 123, 118, 147], [0, 0, 0, 0]]]
    return LabelledBoxes(ours(boxes), np.int32([[1, 3], [2, 0]]))


def test_anchors():
    expected = {
        0: [-6.5, -6.5, 14.5, 14.5],
        1: [-11.3704, -11.3704, 19.3704, 19.3704],
        2: [-10.8492, -3.4246, 18.8492, 11.4246],
        7: [4.5754, -10.8492, 19.4246, 18.8492],
        5781: [-4.9904, -30.9711, 20.9904, 46.9711],
        7946: [-69.7365, -12.5788, 101.7365, 44.5788],
        8600: [155.4981, 51.8327, 420.5019, 140.1673],
        8700: [146.5, -53.5, 353.5, 153.5],
        8731: [57.7226, -34.5549, 242.2774, 334.5549],
    }
    assert ANCHORS.shape == (8732, 4)
    np.testing.assert_allclose(ANCHORS[list(expected)], ours([*expected.values()]), atol=1e-6)
    assert np.abs(ANCHORS).sum(dtype=float) * 300 == pytest.approx(5372013.4)


def test_encoding_and_its_inverse():
    box = ours([31, 42, 173, 251])
    offsets = CODER.encode(box, ANCHORS[8600]).numpy()
    assert offsets[SWAP] == pytest.approx([-7.0188, 5.7169, -3.1196, 4.3060], abs=1e-4)
    assert CODER.decode(offsets, ANCHORS[8600]).numpy() == pytest.approx(box, abs=1e-6)


def test_matching():
    boxes, labels = truth()
    first = match_ssd(LabelledBoxes(boxes[0], labels[0]), ANCHORS).labels.numpy()
    second = match_ssd(LabelledBoxes(boxes[1, :1], labels[1, :1]), ANCHORS).labels.numpy()
    assert [np.sum(first == label) for label in (1, 3)] == [12, 6]
    assert np.flatnonzero(second).tolist() == [2484, 2487, 2636, 2639]


def test_loss():
    random = np.random.RandomState(0)
    offsets, logits = (random.normal(size=(2, 8732, 4)).astype(np.float32) for _ in range(2))
    losses = multibox_losses(offsets[..., SWAP], logits, truth())
    means = {name: float(loss) for name, loss in losses.items()}
    assert means == pytest.approx({"box": 3.8344, "class": 16.0578}, abs=1e-3)
