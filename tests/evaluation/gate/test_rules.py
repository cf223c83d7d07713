import numpy as np
import pytest
from simulated_models import answers, eval_split, pass_rate, verdict

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.gate.bootstrap import drawn_scores
from shelfsight.evaluation.gate.rules import Rule
from shelfsight.evaluation.scoring import Scoreboard

BOX = (0, 0, 100, 100)


def finds(photos, missed=(), width=100, classes=1):
    """A model that finds the one object of each photo but those `missed`, with a box so wide."""
    board = Scoreboard()
    for photo in range(photos):
        name = f"c{photo % classes}"
        found = [Detection(name, 0.9, (0, 0, width, 100))] * (photo not in missed)
        board.add([LabelledObject(name, BOX)], found, f"{photo:05}")
    return board


def test_a_draw_scores_as_its_photos_would_if_they_were_copied():
    random = np.random.default_rng(0)
    board = answers(random, eval_split(random, 30, 6, 2), skill=0.5)
    weights = random.multinomial(30, [1 / 30] * 30, 5).T.astype(np.float32)
    drawn = drawn_scores(list(board.rankings().values()), np.arange(30), weights)
    for (map50, coco_map), counts in zip(drawn.T, weights.T, strict=True):
        copied = Scoreboard()
        for image, count in zip(board.images, counts, strict=True):
            for copy in range(int(count)):
                copied.add_arrays(image.truth, image.found, f"{image.key}/{copy}")
        assert map50 == pytest.approx(copied.metrics()["map50"], abs=1e-5)
        assert coco_map == pytest.approx(copied.metrics()["map"], abs=0.005)  # It samples recall.


@pytest.mark.parametrize("photos", [80, 400])
def test_the_interval_is_the_binomial_one_where_each_photo_is_won_or_lost(photos):
    judged = [verdict(finds(photos, range(photos // 4)), finds(photos)) for _ in range(2)]
    change = judged[0].baseline.changes["map50"]
    margin = 1.96 * (0.25 * 0.75 / photos) ** 0.5
    assert (change.low, change.high) == pytest.approx((-0.25 - margin, -0.25 + margin), abs=0.015)
    assert judged[0] == judged[1]


def test_tighter_boxes_outweigh_one_lost_photo_but_not_a_sure_loss():
    loose = finds(40, width=80)
    assert verdict(finds(40, missed=[0]), loose).broken_rules == []
    assert verdict(finds(40, missed=range(6)), loose).broken_rules == [Rule.NO_WORSE]


def test_looser_boxes_are_refused_although_map50_stays():
    assert verdict(finds(40, width=80), finds(40)).broken_rules == [Rule.NO_WORSE]


def test_chance_is_no_excuse_for_a_large_drop_on_few_photos():
    findings = verdict(finds(10, missed=[0]), finds(10))
    assert findings.baseline.changes["map50"].high == pytest.approx(0, abs=1e-6)
    assert findings.broken_rules == [Rule.NO_WORSE]


@pytest.mark.parametrize("photos_a_class", [1, 4])
def test_one_class_of_sixty_may_not_fall_to_nothing(photos_a_class):
    photos = 60 * photos_a_class
    new, served = finds(photos, range(0, photos, 60), classes=60), finds(photos, classes=60)
    assert verdict(new, served).broken_rules == [Rule.NO_CLASS_FALLS]
    assert verdict(new, served, drop_class=["c0"]).broken_rules == []


def test_a_class_may_not_fall_to_nothing_while_another_rises():
    new, served = (finds(20, range(first, 20, 2), classes=2) for first in (0, 1))
    assert verdict(new, served).broken_rules == [Rule.NO_CLASS_FALLS]


def test_the_tolerance_is_spent_only_once_and_a_gain_earns_it_back():
    def push(served, new, spent):
        findings = verdict(finds(200, range(new)), finds(200, range(served)), spent)
        return not findings.broken_rules, findings.baseline.shortfall

    passed, spent = push(0, 3, None)
    assert passed and spent.metrics["map50"] == pytest.approx(0.015)
    assert [push(3, 6, earlier)[0] for earlier in (None, spent)] == [True, False]
    assert push(3, 3, spent) == (True, spent)
    assert push(3, 0, spent)[1].metrics == {}


def test_a_class_can_not_be_worn_down_push_by_push():
    def model(lost):
        return finds(300, range(0, 30 * lost, 30), classes=30)

    first = verdict(model(2), model(0))
    second = verdict(model(4), model(2), first.baseline.shortfall)
    assert (first.broken_rules, second.broken_rules) == ([], [Rule.NO_CLASS_FALLS])


@pytest.mark.parametrize(("photos", "blessed"), [(1, False), (2, False), (3, True)])
def test_one_or_two_photos_bless_nothing_over_a_served_model(photos, blessed):
    findings = verdict(finds(photos), finds(photos, range(photos)), replace=True)
    assert findings.broken_rules == ([] if blessed else [Rule.ENOUGH_EVIDENCE])


@pytest.mark.parametrize("shape", [(40, 1, 1), (60, 8, 4)], ids=["40 objects", "240 objects"])
def test_how_often_it_errs_on_simulated_models(shape):
    """benchmarks/gate_errors.py has more cases."""
    (better, gain), (equal, _), (worse, loss) = (pass_rate(shape, s, 30) for s in (1.5, 1, 0.4))
    assert gain < 0.12 and loss > -0.18
    assert better >= 0.96
    assert equal >= 0.75
    assert worse <= 0.07
