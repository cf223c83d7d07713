import random

import pytest

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.mistakes import find_mistakes
from shelfsight.evaluation.scoring.threshold import best_threshold


def slot(number):
    return (100 * number, 0, 100 * number + 50, 50)


def describe(**scenes):
    """Labels are (name, slot[, difficult]) and detections (name, score, slot)."""
    board = Scoreboard()
    for file, (labels, guesses) in scenes.items():
        truth = [LabelledObject(name, slot(at), *rest) for name, at, *rest in labels]
        board.add(truth, [Detection(name, score, slot(at)) for name, score, at in guesses], file)
    threshold = best_threshold(board.images)
    return find_mistakes(board.images, threshold).model_dump() | {"score_threshold": threshold}


@pytest.mark.parametrize("seed", range(20))
def test_no_threshold_has_a_better_f1(seed):
    rng = random.Random(seed)
    # The first 12 slots hold an object. Scores often tie, or differ only far behind the point.
    guesses = [("x", rng.randint(1, 6) / 7 + rng.choice([0, 1e-6]), at) for at in range(3, 30)]
    found = describe(a=([("x", at) for at in range(12)], guesses))

    def f1(threshold):
        shown = [at for _, score, at in guesses if score >= threshold]
        return 2 * sum(at < 12 for at in shown) / (len(shown) + 12)

    best = max(f1(score) for _, score, _ in guesses)
    assert f1(found["score_threshold"]) == found["at_threshold"]["f1"] == best


def test_the_threshold_is_a_short_number_in_the_gap():
    found = describe(a=([("x", 0)], [("x", 0.8123, 0), ("x", 0.2345, 1)]))
    assert found["score_threshold"] == 0.52


def test_confusion_and_the_worst_images():
    found = describe(
        fine=(
            [("cup", 0), ("cup", 1), ("pen", 2)],
            [("cup", 0.6, 0), ("cup", 0.6, 1), ("pen", 0.6, 2)],
        ),
        empty=([], [("pen", 0.9, 0), ("pen", 0.1, 1)]),
        mixed=(
            [("cup", 0), ("cup", 1), ("pen", 2), ("pen", 3, True)],
            # A right one keeps its box from a surer one of another class.
            [("pen", 0.9, 0), ("cup", 0.8, 0), ("pen", 0.7, 1), ("pen", 0.7, 3)],
        ),
    )
    assert found["score_threshold"] == 0.35
    assert found["confusion"] == {
        "labels": ["cup", "pen", "(background)"],
        "matrix": [[3, 1, 0], [0, 1, 1], [0, 2, 0]],
        "mix_ups": [("cup", "pen", 1)],
    }
    assert found["at_threshold"] == pytest.approx(
        {"right": 4, "missed": 2, "false": 3, "precision": 4 / 7, "recall": 4 / 6, "f1": 8 / 13}
    )
    mixed, empty = found["worst_images"]
    assert (mixed["file"], empty["file"], len(empty["detections"])) == ("mixed", "empty", 1)
    assert [o["outcome"] for o in mixed["labels"]] == ["right", "missed", "missed", "ignored"]
    assert [o["outcome"] for o in mixed["detections"]] == ["false", "right", "false", "ignored"]


def test_the_matrix_of_many_classes_keeps_its_size_and_every_count():
    scenes = {f"{n}": ([(f"c{n}", 0)], [(f"c{n + (n % 100 == 0)}", 0.9, 0)]) for n in range(2000)}
    confusion = describe(**scenes)["confusion"]
    assert len(confusion["labels"]) == len(confusion["matrix"]) == 62
    assert sum(map(sum, confusion["matrix"])) == 2000
    assert sorted(confusion["mix_ups"]) == sorted(
        (f"c{n}", f"c{n + 1}", 1) for n in range(0, 2000, 100)
    )
    row, column = map(confusion["labels"].index, ("c1900", "c1901"))
    assert confusion["matrix"][row][column] == 1
