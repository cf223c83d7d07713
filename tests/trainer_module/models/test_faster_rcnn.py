"""The reference numbers are those of torchvision 0.28's RegionProposalNetwork, RoIHeads and
roi_align, on the same inputs."""

from functools import partial

import numpy as np
import pytest

from shelfsight.trainer_module.models.anchors import grid
from shelfsight.trainer_module.models.detector import LabelledBoxes, match_each_image
from shelfsight.trainer_module.models.heads.box_head import box_losses, sample_proposals
from shelfsight.trainer_module.models.heads.region_proposal import (
    RegionProposalHead,
    proposal_losses,
)
from shelfsight.trainer_module.models.layers.roi_align import roi_align
from shelfsight.trainer_module.models.matching import IGNORED, balanced_sample, match_max_iou

NONE = [0, 0, 0, 0]
TRUTH = LabelledBoxes(
    np.float32(
        [
            [[0.13, 0.21, 0.52, 0.63], [0.58, 0.55, 0.86, 0.71]],
            [[0.41, 0.07, 0.63, 0.30], NONE],
            [NONE, NONE],
        ]
    ),
    np.int32([[1, 3], [2, 0], [0, 0]]),
)
ANCHORS = grid(10, 0.1, [(0.2, 0.2), (0.3, 0.15), (0.4, 0.4)])


def rising(shape):
    """In place of noise, so that the sample is known: the last rows."""
    return np.broadcast_to(np.linspace(0, 0.9, shape[1], dtype=np.float32), shape)


def test_the_first_stages_targets():
    match = partial(match_max_iou, anchors=ANCHORS, low=0.3, high=0.7, low_quality=True)
    labels = match_each_image(match, TRUTH).labels.numpy()
    assert [np.flatnonzero(row > 0).tolist() for row in labels] == [[104, 229], [153], []]
    ignored = [np.flatnonzero(row == IGNORED) for row in labels]
    assert [(len(rows), rows.sum()) for rows in ignored] == [(17, 2192), (11, 1533), (0, 0)]


def test_the_first_stages_losses():
    random = np.random.RandomState(0)
    offsets = random.normal(size=(3, 300, 4)).astype(np.float32) * 0.2
    logits = random.normal(size=(3, 300)).astype(np.float32)
    losses = proposal_losses(offsets, logits, TRUTH, ANCHORS, rising((3, 300)))
    assert float(losses["objectness"]) == pytest.approx(0.807879, rel=1e-4)
    assert float(losses["proposal_box"]) == pytest.approx(0.00254111, rel=1e-4)


def test_the_second_stages_targets_and_losses():
    boxes = np.pad(grid(4, 0.25, [(0.4, 0.4), (0.25, 0.2)]).clip(0, 1), [(0, 20), (0, 0)])
    proposals = np.concatenate([np.tile(boxes, (3, 1, 1)), TRUTH.boxes], axis=1)
    sampled, targets = sample_proposals(proposals, TRUTH, rising((3, 54)))
    labels = targets.labels.numpy()
    assert np.sum(labels != IGNORED, axis=1).tolist() == [34, 33, 32], "padding is never sampled"
    assert [row[row > 0].tolist() for row in labels] == [[1, 1, 3], [2], []]
    assert (sampled[0, :3].numpy() == proposals[0, [10, 52, 53]]).all()

    outputs = sampled @ np.random.RandomState(1).normal(size=(4, 8)).astype(np.float32)
    losses = box_losses(outputs[..., :4], outputs[..., 4:], sampled, targets)
    assert float(losses["class"]) == pytest.approx(2.4637, abs=1e-4)
    assert float(losses["box"]) == pytest.approx(0.1571, abs=1e-4)


def test_cropping():
    features = np.random.RandomState(2).normal(size=(1, 6, 8, 2)).astype(np.float32)
    crops = roi_align(features, np.float32([[[0.1, 0.2, 0.7, 0.9], [0, 0, 0.1, 1]]]), 2)
    expected = [
        [-0.3381, -0.415, -0.5141, -0.1623, 0.0802, 0.3636, -0.3304, -0.0674],
        [-0.9609, -0.1258, 0.0185, -0.0827, -0.9532, -0.1241, 0.01, -0.0796],
    ]
    np.testing.assert_allclose(crops.numpy().reshape(2, 8), expected, atol=1e-4)


def test_a_sample_is_half_objects_at_most_and_fair_to_each():
    labels = np.tile(np.int32([2] * 10 + [IGNORED] * 5 + [0] * 20), (2000, 1))
    noise = np.random.default_rng(0).random(labels.shape, np.float32)
    rows, real = (x.numpy() for x in balanced_sample(labels, 8, 0.5, noise))
    assert real.all() and (np.sum(rows < 10, axis=1) == 4).all()
    expected = [0.4] * 10 + [0] * 5 + [0.2] * 20
    assert np.bincount(rows.ravel()) / 2000 == pytest.approx(expected, abs=0.04)


def test_proposals_are_the_surest_boxes_that_differ():
    head = RegionProposalHead(64)
    head.anchors = np.float32([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.55], [0.5, 0.5, 1.5, 1]])
    proposals = head.propose(np.zeros((1, 3, 4), np.float32), np.float32([[-2, -1, -3]]), 3)
    np.testing.assert_allclose(proposals[0], [head.anchors[1], [0.5, 0.5, 1, 1], NONE], atol=1e-6)
