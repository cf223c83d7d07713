"""Seeded scenes on a coarse grid, where equal scores and exact thresholds are common."""

import pickle
import random

import pytest
from scoring_support import coco_reference

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.evaluation.scoring import Scoreboard
from shelfsight.evaluation.scoring.scoreboard import map_by_size


def random_box(rng):
    x, y = rng.randrange(0, 64, 8), rng.randrange(0, 64, 8)
    side = rng.choice([16, 32, 32, 40, 80, 96, 96, 128])
    return (x, y, x + side, y + rng.choice([side, side, side // 2, side * 2]))


def nudged(rng, box):
    return (*box[:2], *(c + rng.choice([0, 0, 0, -8, 8, 16, rng.random()]) for c in box[2:]))


def random_scenes(seed):
    rng = random.Random(seed)
    scenes = {"first": ([LabelledObject("never found", random_box(rng))], [])}
    for number in range(rng.randint(1, 8)):
        truth = [
            LabelledObject(rng.choice("abc"), random_box(rng), difficult=rng.random() < 0.15)
            for _ in range(rng.choice([0, 1, 3, 12]))
        ]
        guesses = [(o.name, nudged(rng, o.box)) for o in truth for _ in range(rng.randint(0, 3))]
        strays = rng.choice([0, 0, 3, 3, 10, 10, 10, 170])  # The last passes 100 of one class.
        guesses += [(rng.choice("aaaaaabcz"), random_box(rng)) for _ in range(strays)]
        rng.shuffle(guesses)
        scenes[f"{number}.jpg"] = (
            truth,
            [Detection(n, rng.randint(1, 9) / 10, b) for n, b in guesses],
        )
    return scenes


def board_of(scenes, keys):
    board = Scoreboard()
    for key in keys:
        board.add(*scenes[key], key)
    return board


@pytest.mark.parametrize("seed", range(60))
def test_coco_ap_by_class_and_size(seed):
    scenes = random_scenes(seed)
    board = board_of(scenes, scenes)
    expected = coco_reference(scenes)
    classes = board.classes()
    assert board.metrics()["map"] == pytest.approx(expected["map"], abs=1e-9)
    assert map_by_size(classes) == pytest.approx(expected["sizes"], abs=1e-9)
    assert {n: s.ap for n, s in classes.items()} == pytest.approx(expected["classes"], abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_sharding_changes_no_digit(seed):
    scenes = random_scenes(seed)
    keys = random.Random(seed).sample(sorted(scenes), len(scenes))
    merged = Scoreboard()
    for shard in range(3):
        merged.merge(pickle.loads(pickle.dumps(board_of(scenes, keys[shard::3]))))
    assert merged.metrics() == board_of(scenes, scenes).metrics()
