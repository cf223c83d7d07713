"""Eval splits and models of a known skill, for the gate to judge."""

import numpy as np

from shelfsight.data.annotation import Detection, LabelledObject
from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.evaluation.findings import LeftOut, judge
from shelfsight.evaluation.gate.comparison import Served, Shortfall
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt
from shelfsight.evaluation.scoring import Scoreboard


def eval_split(random, photos, classes, objects):
    """For each photo, its objects, and how hard each is for any model."""
    names = random.permutation(photos * objects).reshape(photos, objects) % classes
    return [
        [
            (LabelledObject(f"c{name}", (200 * n, 0, 200 * n + 100, 100)), random.normal())
            for n, name in enumerate(row)
        ]
        for row in names
    ]


def answers(random, split, skill):
    """Each model has luck of its own on each object, half as large as its difficulty."""
    board = Scoreboard()
    for number, objects in enumerate(split):
        found = []
        for item, difficulty in objects:
            ease = skill - difficulty + 0.5 * random.normal()
            if ease > -0.5:
                box = item.box + random.normal(0, 2 + 6 / (1 + np.exp(ease)), 4)
                found.append(Detection(item.name, 1 / (1 + np.exp(-2 * ease)), tuple(box)))
        found.append(Detection(item.name, random.beta(1, 4), (0, 200, 100, 300)))
        board.add([item for item, _ in objects], found, f"{number:05}")
    return board


def verdict(new, served, spent=None, **options):
    """The gate's findings on two scoreboards, with no floor."""
    learnt = Learnt(list(new.rankings()), TrainingPhotos())
    baseline = served, Served(learnt, {}, spent or Shortfall())
    return judge(new, learnt, baseline, LeftOut(), GateOptions(min_map=0, **options))


def pass_rate(shape, skill, trials, served_skill=1.0):
    """How often a model of this skill passes, and its mean change of map50 and map."""
    passed, changes = [], []
    for seed in range(trials):
        random = np.random.default_rng(seed)
        split = eval_split(random, *shape)
        findings = verdict(answers(random, split, skill), answers(random, split, served_skill))
        passed.append(not findings.broken_rules)
        changes.append(-findings.baseline.changes["mean"].drop)
    return np.mean(passed), np.mean(changes)
