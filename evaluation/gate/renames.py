"""Which of the served model's classes a new model still has, perhaps under another name.

A model that never saw a product often takes it for one that it knows. So its detections alone
make no rename: other evidence must say that this is the same collection of products.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from shelfsight.data.training_photos import TrainingPhotos
from shelfsight.evaluation.scoring.boxes import GroundTruth, overlaps
from shelfsight.evaluation.scoring.scoreboard import Scoreboard
from shelfsight.evaluation.scoring.voc import MIN_OVERLAP, voc_overlaps
from shelfsight.storage.recognizer import RecognizerFacts

# On the new name's boxes, the old name must reach this AP, and this share of the AP that it had.
MIN_AP, MIN_SHARE_OF_AP = 0.25, 0.8
MIN_PHOTOS = 3


@dataclass(frozen=True)
class Learnt:
    """What a model knows, and from where."""

    classes: Collection[str]
    photos: TrainingPhotos
    recognizer: RecognizerFacts | None = None

    @property
    def is_classifier(self) -> bool:
        return bool(self.recognizer and self.recognizer.is_classifier)


def find_renames(
    served: Learnt, served_ap50: dict[str, float], new: Learnt, answers: Callable[[], Scoreboard]
) -> dict[str, str]:
    """From old names to new. `answers` gives the served model's on the eval photos, if needed."""
    gone = set(served.classes) - set(new.classes)
    by_case = {name.casefold(): name for name in new.classes}
    renamed = {old: by_case[old.casefold()] for old in gone if old.casefold() in by_case}
    renamed |= _relabelled(served.photos, new.photos, gone - set(renamed))

    shared = served.photos.fingerprints.keys() & new.photos.labels.keys()
    same_photos = 2 * len(shared) > len(served.photos.fingerprints)
    # The labels of the same photos have told all, unless the served version stored none.
    worth_asking = not served.photos.labels if same_photos else len(gone) < len(served.classes)
    gone, added = gone - set(renamed), set(new.classes) - {*served.classes, *renamed.values()}
    if gone and added and worth_asking:
        renamed |= _found_under_old_names(answers(), gone, added, served_ap50)
    return dict(sorted(renamed.items()))


def _relabelled(before: TrainingPhotos, now: TrainingPhotos, gone: set[str]) -> dict[str, str]:
    """The names that most of a class's boxes now have, in the photos that both trained on."""
    boxes: Counter[str] = Counter()
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for digest in sorted(before.labels.keys() & now.labels.keys()):
        old = GroundTruth.of([item for item in before.labels[digest] if item.name in gone])
        new = GroundTruth.of(now.labels[digest])
        boxes.update(old.names)
        for row, column in _best_pairs(overlaps(old.boxes[:, None], new.boxes)):
            votes[old.names[row]][new.names[column]] += 1
    winners = {old: counts.most_common(1)[0] for old, counts in votes.items()}
    return {old: new for old, (new, count) in winners.items() if 2 * count > boxes[old]}


def _found_under_old_names(
    board: Scoreboard, gone: set[str], added: set[str], served_ap50: dict[str, float]
) -> dict[str, str]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for image in board.images:
        truth = image.truth[np.array([name in added for name in image.truth.names], bool)]
        found = image.found[np.array([name in gone for name in image.found.names], bool)]
        close = voc_overlaps(found, truth).T >= MIN_OVERLAP
        for box, detection in _best_pairs(close * 1.0):  # The first is the surest.
            votes[truth.names[box]][found.names[detection]] += 1
    guesses = {counts.most_common(1)[0][0]: new for new, counts in sorted(votes.items())}
    rankings = board.renamed(guesses).rankings()

    def holds(old: str, new: str) -> bool:
        least = max(MIN_AP, MIN_SHARE_OF_AP * served_ap50.get(old, 1))
        ranking = rankings[new]
        return len(set(ranking.box_images)) >= MIN_PHOTOS and ranking.score().ap50 >= least

    return {old: new for old, new in guesses.items() if new in rankings and holds(old, new)}


def _best_pairs(overlap: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each row that overlaps some column enough, with its best one."""
    for row in np.flatnonzero(overlap.max(axis=1, initial=0) >= MIN_OVERLAP):
        yield int(row), int(overlap[row].argmax())
