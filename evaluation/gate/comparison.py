"""Sets a new model beside the served one, on the same photos and the classes that both have.

Plain mAP would not do. The served model scores 0 on an added class, which would hide that the new
one got worse on the others; and it scores 0 on a renamed class, which would let anything through.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from shelfsight.evaluation.gate.bootstrap import MEAN, METRICS, accuracy_margins, difference_margins
from shelfsight.evaluation.gate.options import GateOptions
from shelfsight.evaluation.gate.renames import Learnt, find_renames
from shelfsight.evaluation.scoring.naming import ACCURACY, accuracy_metrics, is_among_best
from shelfsight.evaluation.scoring.scoreboard import Scoreboard, mean_metrics
from shelfsight.evaluation.scoring.scores import curves_of, scores_of


class Shortfall(BaseModel):
    """How far a model lies below the best of the versions that it follows. No key means 0."""

    metrics: dict[str, float] = {}
    classes: dict[str, float] = {}


class Change(BaseModel):
    new: float
    served: float
    low: float  # The interval of `new - served`.
    high: float

    @property
    def drop(self) -> float:
        return round(self.served - self.new, 9)


class ClassChange(BaseModel):
    new: float
    served: float
    photos: int

    @property
    def drop(self) -> float:
        return self.served - self.new


class Comparison(BaseModel):
    version: int = 0  # The Report fills it in.
    metrics: dict[str, float]  # The served model's on all classes, by its own names.
    sizes: dict[str, float]
    compared: dict[str, float]  # Both models' map50, or accuracy, on the compared classes.
    ap50: dict[str, float]  # The served model's on each of those, by their new names.
    added: list[str]
    renamed: dict[str, str]
    removed: list[str]
    leaked_images: int  # The eval photos that were left out because it trained on them.
    # Work folders hold summaries without the rest.
    photos: int = 0  # Those with a box of a compared class.
    unjudged: list[str] = []  # Classes that both models have, with no box to judge them on.
    changes: dict[str, Change] = {}  # Of each metric, and of their mean.
    class_changes: dict[str, ClassChange] = {}
    spent: Shortfall = Shortfall()  # The served model's.
    shortfall: Shortfall = Shortfall()  # The new model's.


@dataclass(frozen=True)
class Served:
    learnt: Learnt
    ap50: dict[str, float]  # When it was pushed.
    shortfall: Shortfall


def compare(
    new_board: Scoreboard,
    new: Learnt,
    served_board: Scoreboard,
    served: Served,
    options: GateOptions,
    leaked_images: int = 0,
) -> tuple[Comparison, dict[str, list[float]]]:
    """The comparison, and the served model's precision-recall curves."""
    renamed = find_renames(served.learnt, served.ap50, new, lambda: served_board)
    renamed = {old: name for old, name in renamed.items() if not options.drops(old)}
    known = {renamed.get(name, name) for name in served.learnt.classes}
    kept = {name for name in known.intersection(new.classes) if not options.drops(name)}

    accuracies = accuracy_metrics(served_board.images) if new.is_classifier else {}
    theirs, own = served_board.rankings(), new_board.rankings()
    by_own_names = {name: ranking.score() for name, ranking in theirs.items()}
    if renamed:
        served_board = served_board.renamed(renamed)
        theirs = served_board.rankings()
    names = [name for name in own if name in kept]
    after = {name: own[name].score() for name in names}
    before = {name: theirs[name].score() if renamed else by_own_names[name] for name in names}
    photos = {name: set(own[name].box_images.tolist()) for name in names}

    changes, means = {}, [_with_mean(mean_metrics(side)) for side in (after, before)]
    compared = {"new": means[0]["map50"], "served": means[1]["map50"]}
    if names and new.is_classifier:
        changes[ACCURACY] = change = _accuracy_change(new_board, served_board, set(names))
        compared = {"new": change.new, "served": change.served}
    elif names:
        one, other = ([side[name] for name in names] for side in (own, theirs))
        for metric, (low, high) in difference_margins(one, other, len(new_board.images)).items():
            now, then = (side[metric] for side in means)
            changes[metric] = Change(
                new=now, served=then, low=now - then + low, high=now - then + high
            )
    class_changes = {
        name: ClassChange(new=after[name].ap50, served=before[name].ap50, photos=len(photos[name]))
        for name in names
    }
    owed = served.shortfall.classes.items()
    spent = Shortfall(
        metrics=served.shortfall.metrics if names else {},
        classes={renamed.get(n, n): value for n, value in owed if renamed.get(n, n) in kept},
    )
    catalog_only = new.recognizer.catalog_only if new.recognizer else []
    scores = scores_of(by_own_names)
    comparison = Comparison(
        metrics=accuracies | scores.metrics,
        sizes=scores.sizes,
        compared=compared,
        ap50={name: change.served for name, change in class_changes.items()},
        added=[name for name in own if name not in known],
        renamed=renamed,
        removed=sorted(known.difference(new.classes)),
        leaked_images=leaked_images,
        photos=len(set().union(*photos.values())) if kept else len(new_board.images),
        # Pictures of a product bring no eval photo, so none is asked for.
        unjudged=sorted(kept.difference(names, catalog_only)),
        changes=changes,
        class_changes=class_changes,
        spent=spent,
        shortfall=Shortfall(
            metrics=_carried(spent.metrics, {name: c.drop for name, c in changes.items()}),
            classes=_carried(spent.classes, {name: c.drop for name, c in class_changes.items()}),
        ),
    )
    return comparison, curves_of(before)


def _accuracy_change(new: Scoreboard, served: Scoreboard, classes: set[str]) -> Change:
    now, then = (
        np.array([is_among_best(i, 1) for i in board.images if i.truth.names[0] in classes], int)
        for board in (new, served)
    )
    low, high = np.add(accuracy_margins(now - then), (now - then).mean())
    return Change(new=now.mean(), served=then.mean(), low=low, high=high)


def _with_mean(metrics: dict[str, float]) -> dict[str, float]:
    return metrics | {MEAN: sum(metrics[name] for name in METRICS) / len(METRICS)}


def _carried(spent: dict[str, float], drops: dict[str, float]) -> dict[str, float]:
    totals = {name: round(spent.get(name, 0) + drops.get(name, 0), 9) for name in spent | drops}
    return {name: total for name, total in totals.items() if total > 0}
