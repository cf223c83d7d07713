import numpy as np
import pytest
import tensorflow as tf

from shelfsight.trainer_module.detectors.default_boxes import grid
from shelfsight.trainer_module.detectors.suppression import suppress

BOXES = tf.constant([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.6], [0.6, 0.6, 1.2, 1.0]])
SCORES = tf.constant([[0.8, 0.0], [0.4, 0.3], [0.6, 0.001]])


def test_suppresses_within_a_class_only():
    boxes, scores, labels = (x.numpy() for x in suppress(BOXES, SCORES, 0.45, None))
    assert labels.tolist() == [1, 1, 2] + [0] * 297
    assert scores[:4] == pytest.approx([0.8, 0.6, 0.3, 0])
    expected = [[0, 0, 0.5, 0.5], [0.6, 0.6, 1, 1], [0, 0, 0.5, 0.6], [0, 0, 0, 0]]
    np.testing.assert_allclose(boxes[:4], expected)


def test_voting_weighs_boxes_by_squared_score():
    boxes = suppress(BOXES, SCORES, 0.45, 0.65).boxes.numpy()
    assert boxes[0] == pytest.approx([0, 0, 0.5, (0.64 * 0.5 + 0.16 * 0.6) / 0.8])
    assert boxes[2] == pytest.approx([0, 0, 0.5, 0.6])


def test_nothing_found():
    assert not any(x.numpy().any() for x in suppress(BOXES, SCORES * 0, 0.45, 0.65))


def test_a_crowd_keeps_its_best_300():
    scores = np.linspace(0.1, 0.9, 400, dtype=np.float32)[:, None]
    found = suppress(grid(20, 0.05, [(0.04, 0.04)]), scores, 0.45, 0.65)
    assert found.scores.numpy().tolist() == scores[:99:-1, 0].tolist()
