import numpy as np
import pytest

from shelfsight.trainer_module.models.anchors import grid
from shelfsight.trainer_module.models.detector import Candidates
from shelfsight.trainer_module.models.suppression import suppress

SLEEVE, SAME_SLEEVE, WATCH = [0, 0, 0.5, 0.5], [0, 0, 0.5, 0.6], [0.2, 0.2, 0.4, 0.45]


def detections(boxes, scores, voting_iou=None, threshold=0.5):
    candidates = Candidates(np.float32([boxes]), np.float32([scores]))
    return [x.numpy()[0] for x in suppress(candidates, voting_iou, threshold)]


def test_of_overlapping_boxes_of_a_class_the_best_stays():
    candidates = [SLEEVE, SAME_SLEEVE, [0.6, 0.6, 1.2, 1.0]]
    boxes, scores, labels = detections(candidates, [[0.8, 0], [0.4, 0], [0.6, 0.001]])
    assert labels.tolist() == [1, 1] + [0] * 998
    assert scores[:3] == pytest.approx([0.8, 0.6, 0])
    np.testing.assert_allclose(boxes[:3], [SLEEVE, [0.6, 0.6, 1, 1], [0, 0, 0, 0]])


@pytest.mark.parametrize("threshold", [0.0, 0.005, 0.05, 0.2, 0.5, 0.85])
def test_at_any_threshold_a_sleeve_has_one_name_and_the_watch_on_it_another(threshold):
    scores = [[0.99, 0, 0], [0, 0.98, 0], [0, 0, 0.9]]
    _, scores, labels = detections([SLEEVE, SAME_SLEEVE, WATCH], scores, 0.65, threshold)
    shown = (scores >= threshold) & (labels > 0)
    assert labels[shown].tolist() == [1, 3]
    assert scores[shown] == pytest.approx([0.99, 0.9])


def test_second_guesses_stay_below_in_their_order_so_that_map_counts_them():
    _, scores, labels = detections([SLEEVE], [[0.3, 0.5, 0.02, 0.15]])
    assert labels[:5].tolist() == [2, 1, 4, 3, 0]
    assert scores[1] < 0.25 and scores[3] == pytest.approx(0.02, rel=0.01)


def test_voting_weighs_boxes_of_any_class_by_squared_score():
    boxes, _, _ = detections([SLEEVE, SAME_SLEEVE, WATCH], [[0.8, 0], [0, 0.4], [0, 0.7]], 0.65)
    assert boxes[0] == pytest.approx([0, 0, 0.5, (0.64 * 0.5 + 0.16 * 0.6) / 0.8])
    assert boxes[1] == pytest.approx(WATCH)


def test_nothing_found():
    assert not any(x.any() for x in detections([SLEEVE], [[0, 0]], 0.65))


def test_a_crowd_keeps_its_best_1000():
    scores = np.linspace(0.1, 0.9, 1600, dtype=np.float32)[:, None]
    _, found, _ = detections(grid(40, 0.025, [(0.02, 0.02)]), scores, 0.65)
    assert found.tolist() == scores[:599:-1, 0].tolist()
