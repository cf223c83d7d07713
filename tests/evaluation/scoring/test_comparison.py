import pytest

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.findings import describe_baseline


def box(name):
    return (100 * ord(name), 0, 100 * ord(name) + 50, 50)


def model(labelled, finds):
    """Ten photos hold one object of each letter. `finds` maps an output name to "letter count"."""
    board = Scoreboard()
    for photo in range(10):
        hits = [(name, spec[0]) for name, spec in finds.items() if photo < int(spec[1:])]
        detections = [Detection(name, 0.9, box(letter)) for name, letter in hits]
        board.add([LabelledObject(name, box(name)) for name in labelled], detections, str(photo))
    return board, list(finds)


@pytest.mark.parametrize(
    ("new", "served", "scores", "changes"),
    [
        pytest.param(
            {"a": "a6", "b": "b8"}, {"b": "b9", "a": "a7"}, (0.7, 0.8), {}, id="renumbered"
        ),
        pytest.param(
            {"a": "a6", "b": "b10"}, {"a": "a9"}, (0.6, 0.9), {"added": ["b"]}, id="easy one added"
        ),
        pytest.param(
            {"a": "a9", "b": "b0"}, {"a": "a9"}, (0.9, 0.9), {"added": ["b"]}, id="hard one added"
        ),
        pytest.param(
            {"a": "a9"}, {"a": "a9", "z": "z10"}, (0.9, 0.9), {"removed": ["z"]}, id="removed"
        ),
        pytest.param(
            {"a": "a9", "b": "b3"},
            {"a": "a9", "old": "b9"},
            (0.6, 0.9),
            {"renamed": {"old": "b"}},
            id="renamed and worse",
        ),
        pytest.param(
            {"a": "a5", "b": "b10"},
            {"a": "a9", "old": "b4"},
            (0.45, 0.65),
            {"renamed": {"old": "b"}},
            id="a gain on a renamed class hides no loss",
        ),
        pytest.param(
            {"a": "a9", "b": "b0"},
            {"a": "a9", "z": "b1"},
            (0.9, 0.9),
            {"added": ["b"], "removed": ["z"]},
            id="a stray hit is no rename",
        ),
        pytest.param(
            {"a": "a9", "b": "b9"},
            {"a": "b9", "b": "a9"},
            (0.9, 0),
            {},
            id="swapped names are wrong",
        ),
        pytest.param(
            {"a": "a9"}, {"z": "z9"}, (0, 0), {"added": ["a"], "removed": ["z"]}, id="all different"
        ),
    ],
)
def test_classes_that_changed(new, served, scores, changes):
    found = describe_baseline(*model(new, new), *model(new, served))
    assert (found["compared"]["new"], found["compared"]["served"]) == pytest.approx(scores)
    assert {key: found[key] for key in ("added", "renamed", "removed") if found[key]} == changes


def test_two_classes_merged_under_a_new_name_are_compared_together():
    truth = [LabelledObject("drink", box(letter)) for letter in "ab"]
    new, served = Scoreboard(), Scoreboard()
    new.add(truth, [Detection("drink", 0.9, box("a"))], "photo")
    served.add(truth, [Detection("tea", 0.9, box("a")), Detection("cola", 0.8, box("b"))], "photo")
    found = describe_baseline(new, ["drink"], served, ["cola", "tea"])
    assert found["renamed"] == {"cola": "drink", "tea": "drink"}
    assert found["compared"] == {"new": 0.5, "served": 1}
