"""The development kit's rules, each on a scene that is small enough to work out on paper."""

from math import nan

import numpy as np
import pytest

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.boxes import to_pixels

A, B, FAR = (0, 0, 99, 99), (200, 0, 299, 99), (500, 500, 599, 599)


def metrics(boxes, guesses, difficult=()):
    """`guesses` come by falling score."""
    truth = [LabelledObject("x", box, box in difficult) for box in boxes]
    board = Scoreboard()
    board.add(truth, [Detection("x", 1 / (2 + n), box) for n, box in enumerate(guesses)], "a")
    return board.metrics()


@pytest.mark.parametrize(
    ("boxes", "guesses", "difficult", "map50"),
    [
        pytest.param([A, B], [A, FAR, B], [], (1 + 2 / 3) / 2, id="a false one in between"),
        pytest.param([A, B], [FAR, A, B], [], 2 / 3, id="precision is the best to the right"),
        pytest.param([A, B], [A, A, B], [], (1 + 2 / 3) / 2, id="a double is false"),
        pytest.param([A, B], [B], [A], 1, id="a difficult box need not be found"),
        pytest.param([A, B], [A, A, B], [A], 1, id="all detections on it are ignored"),
        pytest.param([A, (0, 0, 99, 89)], [A], [A], 0, id="it wins if it overlaps most"),
        pytest.param([A, (0, 0, 99, 89)], [A, A], [], 0.5, id="no second choice"),
        pytest.param([A], [(0, 0, 99, 49)], [], 1, id="half, with the extra pixel"),
        pytest.param([A], [(0, 0, 99, 48.9)], [], 0, id="just under half"),
        pytest.param([A], [(nan,) * 4, A], [], 1, id="NaN is dropped"),
        pytest.param([A], [(99, 99, 0, 0)], [], 0, id="an inverted box overlaps nothing"),
        pytest.param([A], [A], [A], 0, id="nothing to find"),
        pytest.param([], [A], [], 0, id="no labels"),
    ],
)
def test_all_point_ap(boxes, guesses, difficult, map50):
    assert metrics(boxes, guesses, difficult)["map50"] == pytest.approx(map50)


def test_eleven_point_ap():
    assert metrics([A, B], [A, FAR, B])["map50_voc07"] == pytest.approx((6 + 5 * 2 / 3) / 11)


def test_a_perfect_model_reaches_a_floor_of_one():
    boxes = [(100 * n, 0, 100 * n + 50, 50) for n in range(49)]
    assert metrics(boxes, boxes) == {"map50": 1, "map50_voc07": 1, "map": 1}


def test_an_empty_scoreboard_scores_zero():
    assert Scoreboard().metrics() == {"map50": 0, "map50_voc07": 0, "map": 0}


@pytest.mark.parametrize(("width", "height"), [(301, 203), (4032, 3024), (11999, 7001)])
def test_pixels_survive_being_stored_as_float32_fractions(width, height):
    size = np.array([width, height] * 2)
    boxes = np.random.default_rng(0).integers(0, size * 100, (2000, 4)) / 100
    assert np.array_equal(to_pixels((boxes / size).astype(np.float32), width, height), boxes)
