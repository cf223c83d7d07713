import numpy as np
import pytest
import tensorflow as tf

from shelfsight.trainer_module.models.anchors import grid
from shelfsight.trainer_module.models.boxes import generalized_iou, iou
from shelfsight.trainer_module.models.detector import LabelledBoxes
from shelfsight.trainer_module.models.matching import match_ssd, match_task_aligned

CELLS = (40, 20, 10)
ANCHORS = np.concatenate([grid(n, 1 / n, [(5 / n, 5 / n)]) for n in CELLS])


def untrained(boxes, labels, anchors):
    return match_task_aligned(LabelledBoxes(boxes, labels), anchors, tf.fill([2100], 0.01), anchors)


def ssd(boxes, labels, anchors):
    return match_ssd(LabelledBoxes(boxes, labels), anchors)


both_rules = pytest.mark.parametrize("match", [untrained, ssd])


def test_overlaps_worked_out_on_paper():
    box, others = tf.constant([0.0, 0, 2, 2]), tf.constant([[1.0, 1, 3, 3], [0, 3, 2, 4]])
    assert iou(box, others).numpy() == pytest.approx([1 / 7, 0])
    assert generalized_iou(box, others).numpy() == pytest.approx([1 / 7 - 2 / 9, -2 / 8])


@both_rules
def test_an_image_with_no_box_is_all_background(match):
    targets = match(tf.zeros((0, 4)), tf.zeros(0, tf.int32), ANCHORS)
    assert targets.labels.numpy().tolist() == [0] * 2100


@both_rules
def test_tiny_thin_and_huge_boxes_all_get_an_anchor_near_them(match):
    boxes = np.float32([[0.7, 0.7, 0.705, 0.705], [0.1, 0.3, 0.9, 0.31], [0, 0, 1, 1]])
    targets = match(boxes, tf.constant([1, 2, 3]), ANCHORS)
    for label, box in enumerate(boxes, 1):
        own = targets.labels.numpy() == label
        assert own.any()
        assert (targets.boxes.numpy()[own] == box).all()
        assert (iou(box, ANCHORS[own]).numpy() > 0).all()


@pytest.mark.parametrize("side, level", [(0.1, 0), (0.25, 1), (0.6, 2)])
def test_at_first_a_box_goes_to_the_level_of_its_size(side, level):
    box = np.float32([[0.21, 0.33, 0.21 + side, 0.33 + side]])
    chosen = np.flatnonzero(untrained(box, tf.constant([1]), ANCHORS).labels)
    assert len(chosen) == 10
    assert np.median(np.searchsorted([1600, 2000], chosen, side="right")) == level


def test_later_it_goes_to_the_cells_inside_it_that_find_it_most_surely():
    box = np.float32([[0.2, 0.2, 0.8, 0.8]])
    right, surest, outside = 20 * 40 + np.arange(10, 30), 20 * 40 + np.arange(12, 22), 0
    guesses, confidence = ANCHORS.copy(), np.full(2100, 0.01, np.float32)
    guesses[[*right, outside]], confidence[[*surest, outside]] = box, 0.9
    targets = match_task_aligned(LabelledBoxes(box, tf.constant([1])), guesses, confidence, ANCHORS)
    assert np.flatnonzero(targets.labels).tolist() == surest.tolist()


def test_each_of_a_thousand_boxes_is_learned():
    boxes = grid(32, 1 / 32, [(0.03, 0.03)])[:1000]
    targets = untrained(boxes, tf.range(1, 1001), ANCHORS)
    assert set(targets.labels.numpy()) == set(range(1001))
