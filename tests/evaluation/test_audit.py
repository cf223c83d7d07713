import numpy as np
import pytest

from shelfsight.data.annotation import Detection, LabelledImage, LabelledObject
from shelfsight.data.reading.class_names import probable_typos
from shelfsight.evaluation.audit.boxes import box_suspects
from shelfsight.evaluation.audit.names import wrong_names
from shelfsight.evaluation.picking import doubts, pick
from shelfsight.evaluation.scoring.boxes import RankedDetections


def image(*objects, file="a.jpg"):
    return LabelledImage(file, "train", 900, 900, objects, file)


def test_a_box_is_judged_by_the_others_and_a_lone_one_not_at_all():
    random = np.random.default_rng(0)
    kinds, centres = [*np.repeat([0, 1, 2], 10), 3], random.normal(size=(4, 64))
    names = [str(kind) for kind in kinds]
    names[4] = "2"
    items = [LabelledObject(name, (0, 0, 9, 9)) for name in names]
    boxes = [(image(item, file=str(n)), item) for n, item in enumerate(items)]
    [suspect] = wrong_names(boxes, centres[kinds] + 0.5 * random.normal(size=(31, 64)))
    assert (suspect.file, suspect.name, suspect.suggested) == ("4", "2", "0")


def test_missing_and_bad_boxes_but_no_parts_of_good_ones():
    labels = image(
        LabelledObject("can", (0, 0, 100, 100)), LabelledObject("can", (240, 0, 340, 100))
    )
    boxes = [(2, 2, 100, 100), (200, 0, 300, 100), (500, 0, 600, 100), (10, 10, 60, 60)]
    found = [Detection("can", 0.9, box) for box in boxes] + [
        Detection("can", 0.1, (0, 500, 50, 550))
    ]
    assert [
        (s.kind, s.box, s.suggested) for s in box_suspects(labels, RankedDetections.of(found))
    ] == [
        ("bad_box", (240, 0, 340, 100), (200, 0, 300, 100)),
        ("missing_box", (500, 0, 600, 100), "can"),
    ]


@pytest.mark.parametrize(
    "other, count, is_typo",
    [
        ("wacth", 30, True),
        ("watchs", 30, True),
        ("wa tch", 30, True),
        ("wtch", 2, True),
        ("match", 2, True),
        ("match", 30, False),
        ("watch2", 1, False),
        ("clock", 1, False),
    ],
)
def test_names_that_are_nearly_the_same(other, count, is_typo):
    assert probable_typos({"watch": 40, other: count}) == ({other: "watch"} if is_typo else {})


def test_unsure_unknown_rare_and_different_photos_are_picked_first():
    def photo(name, score):
        return doubts([Detection(name, score, (0, 0, 9, 9))])

    photos = [
        photo("tea", 0.99),
        photo("tea", 0.5),
        *[photo("jam", 0.5)] * 2,
        photo("unknown", 0.9),
        {},
    ]
    assert list(pick(photos, {"tea": 3, "jam": 2}, 6)) == [4, 2, 1, 3, 0, 5]
    assert list(pick([{}, {}], {}, 1)) == [0]
