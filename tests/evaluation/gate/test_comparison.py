"""Which classes are compared, and what counts as a rename."""

import pytest

from shelfsight.data.annotation import Detection, LabelledImage, LabelledObject
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.evaluation.gate.comparison import Served, Shortfall, compare
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.scoring import Scoreboard


def box(letter):
    return (100 * ord(letter), 0, 100 * ord(letter) + 50, 50)


def answers(labelled, finds):
    """Ten photos hold one object of each letter. `finds` maps an output name to "letter count"."""
    board = Scoreboard()
    truth = [LabelledObject(name, box(spec[0])) for name, spec in labelled.items()]
    for photo in range(10):
        hits = [(name, spec[0]) for name, spec in finds.items() if photo < int(spec[1:])]
        board.add(truth, [Detection(name, 0.9, box(letter)) for name, letter in hits], str(photo))
    return board


def learnt(finds, photos, with_labels=True):
    objects = tuple(LabelledObject(name, box(spec[0])) for name, spec in finds.items())
    seen = TrainingPhotos.of([LabelledImage(p, "train", 1, 1, objects, p) for p in photos])
    return Learnt(list(finds), seen if with_labels else TrainingPhotos(seen.fingerprints))


def compared(new, served, photos="pqr", with_labels=True, had=0.9, **options):
    """The served model trained on the photos p, q and r, and had that AP on each class."""
    before = Served(learnt(served, "pqr", with_labels), dict.fromkeys(served, had), Shortfall())
    boards = answers(new, new), answers(new, served)
    found, _ = compare(boards[0], learnt(new, photos), boards[1], before, GateOptions(**options))
    changes = {key: getattr(found, key) for key in ("added", "renamed", "removed")}
    scores = round(found.compared["new"], 6), round(found.compared["served"], 6)
    return scores, {key: value for key, value in changes.items() if value}


@pytest.mark.parametrize(
    ("new", "served", "scores", "changes"),
    [
        ({"a": "a6", "b": "b8"}, {"b": "b9", "a": "a7"}, (0.7, 0.8), {}),
        ({"a": "a6", "b": "b10"}, {"a": "a9"}, (0.6, 0.9), {"added": ["b"]}),
        ({"a": "a9", "b": "b0"}, {"a": "a9"}, (0.9, 0.9), {"added": ["b"]}),
        ({"a": "a9"}, {"a": "a9", "z": "z10"}, (0.9, 0.9), {"removed": ["z"]}),
        ({"a": "a9", "b": "b9"}, {"a": "b9", "b": "a9"}, (0.9, 0), {}),
        ({"a": "a9"}, {"z": "z9"}, (0, 0), {"added": ["a"], "removed": ["z"]}),
        ({"b": "b3"}, {"old": "b9"}, (0.3, 0.9), {"renamed": {"old": "b"}}),
        ({"b": "b3"}, {"old": "b0"}, (0.3, 0), {"renamed": {"old": "b"}}),
        ({"a": "a9"}, {"a": "a4", "typo": "a0"}, (0.9, 0.4), {"renamed": {"typo": "a"}}),
    ],
    ids=[
        *("renumbered", "an easy class added", "a hard one added", "removed", "swapped"),
        *("all different", "renamed", "renamed though never found", "merged into another"),
    ],
)
def test_classes_that_changed_in_the_same_photos(new, served, scores, changes):
    assert compared(new, served) == (scores, changes)


def test_a_new_product_that_the_served_model_takes_for_an_old_one_is_no_rename():
    changes = compared({"juice": "b9"}, {"milk": "b10", "tea": "t9"}, photos="xyz")[1]
    assert changes == {"added": ["juice"], "removed": ["milk", "tea"]}


def test_a_change_of_case_is_a_rename_in_any_photos():
    assert compared({"Milk": "b9"}, {"milk": "b0"}, "xyz")[1] == {"renamed": {"milk": "Milk"}}


@pytest.mark.parametrize("evidence", [{"photos": "xyz"}, {"with_labels": False}])
def test_without_labels_to_tell_the_old_name_must_find_the_boxes_as_well_as_before(evidence):
    new = {"a": "a9", "b": "b9"}
    assert compared(new, {"a": "a9", "old": "b8"}, **evidence)[1] == {"renamed": {"old": "b"}}
    assert "renamed" not in compared(new, {"a": "a9", "old": "b6"}, **evidence)[1]
    assert "renamed" not in compared(new, {"a": "a9", "old": "b2"}, had=0.1, **evidence)[1]


def test_a_dropped_class_is_not_compared():
    both = {"a": "a9", "b": "b0"}, {"a": "a9", "b": "b9"}
    assert compared(*both, drop_class=["B"])[0] == (0.9, 0.9)
