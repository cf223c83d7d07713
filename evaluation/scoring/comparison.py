"""Compares a new model with the served one, although their classes may differ.

Plain mAP would not do. The served model scores 0 on an added class, which would hide that the new
one got worse on the others; and it scores 0 on a renamed class, which would let anything through.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelfsight.evaluation.scoring.boxes import name_array
from shelfsight.evaluation.scoring.scoreboard import ClassScore, MatchedImage, Scoreboard
from shelfsight.evaluation.scoring.voc import MIN_OVERLAP, voc_overlaps

MIN_RENAMED_AP = 0.25
"""An old name must find a new class's boxes this well to count as its former name."""


@dataclass(frozen=True)
class Comparison:
    served_classes: dict[str, ClassScore]  # The classes that are compared, by their new names.
    renamed: dict[str, str]  # From the old name to the new.
    new_map50: float
    served_map50: float


def compare(
    new: dict[str, ClassScore],
    new_names: Collection[str],
    served: Scoreboard,
    served_names: Collection[str],
) -> Comparison:
    """Both models' map50 on the classes that the served one knows, under any name."""
    gone, added = set(served_names) - set(new_names), set(new) - set(served_names)
    renamed = find_renames(served.images, gone, added) if gone and added else {}
    scores = (_relabelled(served.images, renamed) if renamed else served).classes()
    same = [name for name in scores if name in served_names]
    guessed = [name for name in scores if name in renamed.values()]

    def total(classes: dict[str, ClassScore], names: list[str]) -> float:
        return sum(classes[name].ap50 for name in names)

    # What looks like a rename may be a class that was split, on which the served model can only
    # do badly. So a loss there counts, but a gain can't make up for a loss elsewhere.
    on_guessed = min(total(new, guessed), total(scores, guessed))
    count = max(len(same + guessed), 1)
    return Comparison(
        {name: scores[name] for name in sorted(same + guessed)},
        renamed,
        (total(new, same) + on_guessed) / count,
        (total(scores, same) + total(scores, guessed)) / count,
    )


def find_renames(images: Sequence[MatchedImage], gone: set[str], added: set[str]) -> dict[str, str]:
    """Pairs each name that is gone with the added class on whose boxes its detections lie."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for image in images:
        truth = image.truth[_among(image.truth.names, added)]
        found = image.found[_among(image.found.names, gone)]
        if len(found.scores):
            close = voc_overlaps(found, truth) >= MIN_OVERLAP
            for box in np.flatnonzero(close.any(axis=0)):
                votes[found.names[close[:, box].argmax()]][truth.names[box]] += 1
    guesses = {old: votes[old].most_common(1)[0][0] for old in sorted(votes)}
    return {old: new for old, new in guesses.items() if _ap50(images, old, new) >= MIN_RENAMED_AP}


def _ap50(images: Sequence[MatchedImage], old: str, new: str) -> float:
    """How well the detections of one name find the boxes of another."""
    pair = [
        replace(i, truth=i.truth[i.truth.names == new], found=i.found[i.found.names == old])
        for i in images
    ]
    return _relabelled(pair, {old: new}).classes()[new].ap50


def _relabelled(images: Sequence[MatchedImage], renamed: dict[str, str]) -> Scoreboard:
    board = Scoreboard()
    for image in images:
        names = name_array(renamed.get(name, name) for name in map(str, image.found.names))
        board.add_arrays(image.truth, replace(image.found, names=names), image.key)
    return board


def _among(names: np.ndarray, wanted: set[str]) -> np.ndarray:
    return np.array([name in wanted for name in names], bool)
