import numpy as np
import pytest
import tensorflow as tf

from shelfsight.trainer_module.boxes import generalized_iou, iou
from shelfsight.trainer_module.detectors.default_boxes import grid
from shelfsight.trainer_module.detectors.matching import match_by_merit, match_by_overlap

CELLS = (40, 20, 10)
DEFAULT_BOXES = np.concatenate([grid(n, 1 / n, [(5 / n, 5 / n)]) for n in CELLS])


def untrained(boxes, labels, default_boxes):
    return match_by_merit(boxes, labels, default_boxes, default_boxes, tf.fill([2100], 0.01))


both_rules = pytest.mark.parametrize("match", [untrained, match_by_overlap])


def test_overlaps_worked_out_on_paper():
    box, others = tf.constant([0.0, 0, 2, 2]), tf.constant([[1.0, 1, 3, 3], [0, 3, 2, 4]])
    assert iou(box, others).numpy() == pytest.approx([1 / 7, 0])
    assert generalized_iou(box, others).numpy() == pytest.approx([1 / 7 - 2 / 9, -2 / 8])


@both_rules
def test_an_image_with_no_box_is_all_background(match):
    targets = match(tf.zeros((0, 4)), tf.zeros(0, tf.int32), DEFAULT_BOXES)
    assert targets.labels.numpy().tolist() == [0] * 2100


@both_rules
def test_tiny_thin_and_huge_boxes_all_get_a_default_box_near_them(match):
    boxes = np.float32([[0.7, 0.7, 0.705, 0.705], [0.1, 0.3, 0.9, 0.31], [0, 0, 1, 1]])
    targets = match(boxes, tf.constant([1, 2, 3]), DEFAULT_BOXES)
    for label, box in enumerate(boxes, 1):
        own = targets.labels.numpy() == label
        assert own.any()
        assert (targets.boxes.numpy()[own] == box).all()
        assert (iou(box, DEFAULT_BOXES[own]).numpy() > 0).all()


@pytest.mark.parametrize("side, level", [(0.1, 0), (0.25, 1), (0.6, 2)])
def test_at_first_a_box_goes_to_the_level_of_its_size(side, level):
    box = np.float32([[0.21, 0.33, 0.21 + side, 0.33 + side]])
    chosen = np.flatnonzero(untrained(box, tf.constant([1]), DEFAULT_BOXES).labels)
    assert len(chosen) == 10
    assert np.median(np.searchsorted([1600, 2000], chosen, side="right")) == level


def test_later_it_goes_to_the_cells_inside_it_that_find_it_most_surely():
    box = np.float32([[0.2, 0.2, 0.8, 0.8]])
    right, surest, outside = 20 * 40 + np.arange(10, 30), 20 * 40 + np.arange(12, 22), 0
    guesses, confidence = DEFAULT_BOXES.copy(), np.full(2100, 0.01, np.float32)
    guesses[[*right, outside]], confidence[[*surest, outside]] = box, 0.9
    targets = match_by_merit(box, tf.constant([1]), DEFAULT_BOXES, guesses, confidence)
    assert np.flatnonzero(targets.labels).tolist() == surest.tolist()


def test_each_of_a_thousand_boxes_is_learned():
    boxes = grid(32, 1 / 32, [(0.03, 0.03)])[:1000]
    targets = untrained(boxes, tf.range(1, 1001), DEFAULT_BOXES)
    assert set(targets.labels.numpy()) == set(range(1001))
