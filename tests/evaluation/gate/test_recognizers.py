"""The gate on classifiers and on models with a catalogue."""

import pytest

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.evaluation.findings import LeftOut, judge
from shelfsight.evaluation.gate.comparison import Served, Shortfall
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.gate.rules import Rule
from shelfsight.evaluation.report.summary import summarize
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.storage.recognizer import RecognizerFacts

BOX = (0, 0, 100, 100)


def learnt(detector=None, catalog=(), twins=None):
    facts = RecognizerFacts(
        **dict.fromkeys(("examples", "unknown_below", "same_from", "naming_ms"), 0),
        **{"weights": {}, "encoder": "", "any_product": None, "look_alikes": []},
        detector=detector,
        labelled=["a", "b"],
        catalog_only=list(catalog),
        twins=twins or {},
    )
    return Learnt(["a", "b", *catalog], TrainingPhotos(), facts)


def board(*answers):
    """Each is the true name, and then the guesses in their order."""
    board = Scoreboard()
    for number, (true, *guesses) in enumerate(answers):
        found = [Detection(name, 0.9 / rank, BOX) for rank, name in enumerate(guesses, 1)]
        board.add([LabelledObject(true, BOX)], found, f"{number:04}")
    return board


def right(count, of=200):
    return board(
        *("ab"[n % 2] + ("ab" if (n % 2 == 0) == (n < count) else "ba") for n in range(of))
    )


def verdict(new, served=None, model=None, served_model=None, **options):
    baseline = served and (served, Served(served_model or learnt(), {}, Shortfall()))
    return judge(new, model or learnt(), baseline, LeftOut(), GateOptions(**options))


def test_accuracy_is_of_photos_and_looks_past_unknown():
    findings = verdict(board("aab", "aab", "aba", ("a", "unknown", "a"), "bcdefgb"))
    wanted = {"accuracy": 3 / 5, "top5": 4 / 5, "unknown": 1 / 5}
    assert {key: findings.metrics[key] for key in wanted} == pytest.approx(wanted)
    assert (findings.at_threshold.right, findings.at_threshold.false) == (2, 3)


def test_the_floor_of_a_classifier_is_on_accuracy():
    findings = verdict(right(100), min_map=0.55)
    assert findings.metrics["map50"] > 0.55 and findings.broken_rules == [Rule.FLOOR]


@pytest.mark.parametrize(("count", "passes"), [(190, True), (178, True), (172, False)])
def test_a_classifier_may_not_lose_accuracy(count, passes):
    findings = verdict(right(count), right(180))
    assert findings.broken_rules == ([] if passes else [Rule.NO_WORSE])
    change = findings.baseline.changes["accuracy"]
    assert change.low < (count - 180) / 200 < change.high
    reasons = " ".join(summarize(findings, GateOptions(), "ab", None).reasons)
    assert f"its accuracy is {count / 200:.3f} against 0.900" in reasons


def test_a_large_catalogue_needs_no_eval_photos_but_may_not_vanish():
    large = learnt("detector", catalog="cdefgh")
    assert not verdict(right(200), right(200), large, large).broken_rules
    lost = verdict(right(200), right(200), learnt("detector", "cdefg"), large)
    assert lost.broken_rules == [Rule.KEEPS_CLASSES]


def test_a_new_product_that_takes_the_place_of_a_known_one_is_refused():
    before = board(*["aa", "bb"] * 10)
    after = board(*["ac", "bb"] * 10)
    findings = verdict(after, before, learnt("detector", "c", {"c": "a"}), learnt("detector"))
    assert Rule.NO_CLASS_FALLS in findings.broken_rules
    assert findings.metrics["map50"] == 0.5 and findings.map50_with_true_names == 1
    assert (
        "nearly identical, so expect mix-ups: a and c"
        in summarize(findings, GateOptions(), "ab", None).notes[0]
    )
