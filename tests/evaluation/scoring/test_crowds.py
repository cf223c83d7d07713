import pytest
from scoring_support import coco_reference

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.mistakes import find_mistakes


def cell(number, shift=0):
    x, y = 20 * (number % 40) + shift, 20 * (number // 40)
    return x, y, x + 16, y + 16


def board_of(scenes):
    board = Scoreboard()
    for key, (truth, found) in scenes.items():
        board.add(truth, found, key)
    return board


def shelf(labelled, found, shift=0):
    truth = [LabelledObject("can", cell(n)) for n in labelled]
    return truth, [
        Detection("can", 1 - rank / 2000, cell(n, shift)) for rank, n in enumerate(found)
    ]


def test_a_perfect_model_scores_1_on_800_boxes():
    assert board_of({"a": shelf(range(800), range(800))}).metrics()["map"] == 1


@pytest.mark.parametrize("most", [100, 101])
def test_one_crowded_photo_lifts_the_limit_for_all(most):
    scenes = {"a": shelf(range(most), range(most), 2), "b": shelf(range(20), range(150, -1, -1))}
    assert board_of(scenes).metrics()["map"] == pytest.approx(coco_reference(scenes)["map"])


def test_the_error_of_the_counts():
    truth, found = shelf(range(3), range(3))
    mixed_up = truth, [*found[:2], Detection("box", 0.9, cell(2)), Detection("can", 0.1, cell(9))]
    scenes = {"a": shelf(range(10), range(6)), "b": shelf(range(2), [0, 7]), "c": mixed_up}
    error = find_mistakes(board_of(scenes).images, 0.5).count_error
    expected = {"labelled": 5, "found": 11 / 3, "total": 4 / 3, "by_class": 2, "exact": 1 / 3}
    assert dict(error) == pytest.approx(expected)


def test_a_badly_placed_box_is_no_false_alarm():
    [worst] = find_mistakes(board_of({"a": shelf([0], [0, 5], 9)}).images, 0.5).worst_images
    assert [found.outcome for found in worst.detections] == ["misplaced", "false"]
